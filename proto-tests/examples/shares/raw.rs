//! Clients that repeat one encoded request, so that the load leaves the CPU to the broker and weir.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{
    ApiVersionsRequest, FetchResponse, MetadataRequest, MetadataResponse, ProduceResponse,
};
use proto_tests::clients::librdkafka::PARTITIONS;
use proto_tests::scripted::Client;
use proto_tests::wait::PATIENCE;
use proto_tests::wire::samples::{self, MIB, PRODUCE_VERSION};
use proto_tests::wire::{Request, text};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Barrier, Semaphore, mpsc};
use tokio::task::JoinSet;

use crate::load::{Exchange, Flood, Job, POLITE_BYTES, POLITE_PARTITION};

/// Requests in flight on a flood's connection, as with Java's producer.
const DEPTH: usize = 5;
const CATCH_UP_CONNECTIONS: usize = 32;
/// The last that names topics.
const FETCH_VERSION: i16 = 12;

pub fn flood(job: &Job, flood: Flood) -> Result<Vec<Exchange>> {
    let leaders = leaders(job)?;
    let request = |partition, acks| produce(job, partition, flood.request_bytes, acks);
    let requests: Vec<_> = (0..PARTITIONS).map(|index| request(index, flood.acks)).collect();
    let connected = Arc::new(Barrier::new(flood.connections));
    let connections = flood_partitions().cycle().take(flood.connections).map(|partition| {
        let (leader, repeated) =
            (leaders[partition as usize], requests[partition as usize].clone());
        let last = (flood.acks == 0).then(|| produce(job, partition, POLITE_BYTES, 1));
        let (until, connected) = (job.until, connected.clone());
        async move {
            let stream = connect(leader, &repeated).await;
            connected.wait().await;
            let stream = stream?;
            match last {
                Some(last) => stream_unacknowledged(stream, &repeated, &last, until).await,
                None => pipeline(stream, &repeated, until).await,
            }
        }
    });
    on_one_thread(job, connections)
}

pub fn polite(job: &Job, pause: Duration) -> Result<Vec<Exchange>> {
    let leader = leaders(job)?[POLITE_PARTITION as usize];
    let (request, until) = (produce(job, POLITE_PARTITION, POLITE_BYTES, 1), job.until);
    let connection = async move {
        let (mut stream, mut exchanges) = (connect(leader, &request).await?, Vec::new());
        for id in (0..).take_while(|_| Instant::now() < until) {
            let sent = Instant::now();
            send(&mut stream, &request, id).await?;
            expect_acknowledgement(&mut stream, &request, id).await?;
            exchanges.push(Exchange::ending_now(sent, POLITE_BYTES));
            tokio::time::sleep_until((Instant::now() + pause).min(until).into()).await;
        }
        Ok(exchanges)
    };
    on_one_thread(job, [connection])
}

/// Reads the start of the backlog over and over, so it is in the page cache and never runs out.
pub fn catch_up(job: &Job) -> Result<Vec<Exchange>> {
    let leaders = leaders(job)?;
    let connections = flood_partitions().cycle().take(CATCH_UP_CONNECTIONS).map(|partition| {
        let (leader, request, until) =
            (leaders[partition as usize], fetch(job, partition), job.until);
        async move {
            let (mut stream, mut exchanges) = (connect(leader, &request).await?, Vec::new());
            for id in (0..).take_while(|_| Instant::now() < until) {
                let sent = Instant::now();
                send(&mut stream, &request, id).await?;
                let reply: FetchResponse =
                    numbered(&request, id).decode_reply(receive(&mut stream).await?);
                let bytes = reply.responses[0].partitions[0].records.as_ref().map_or(0, Bytes::len);
                ensure!(bytes > 0, "a fetch of the backlog gave no records: {reply:?}");
                exchanges.push(Exchange::ending_now(sent, bytes));
            }
            Ok(exchanges)
        }
    });
    on_one_thread(job, connections)
}

pub fn flood_partitions() -> impl Iterator<Item = i32> + Clone {
    (0..PARTITIONS).filter(|&partition| partition != POLITE_PARTITION)
}

fn on_one_thread(
    job: &Job,
    connections: impl IntoIterator<Item: Future<Output = Result<Vec<Exchange>>> + Send + 'static>,
) -> Result<Vec<Exchange>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let all = connections.into_iter().collect::<JoinSet<_>>().join_all();
        let results = tokio::time::timeout_at((job.until + PATIENCE).into(), all).await;
        let results = results.with_context(|| format!("{} was not answered", job.client_id))?;
        Ok(results.into_iter().collect::<Result<Vec<_>>>()?.concat())
    })
}

async fn pipeline(
    mut stream: TcpStream,
    request: &Request,
    until: Instant,
) -> Result<Vec<Exchange>> {
    let (mut reader, mut writer) = stream.split();
    let room = &Semaphore::new(DEPTH);
    let (in_flight, mut awaited) = mpsc::channel(DEPTH);
    let sending = async move {
        for id in 0.. {
            let place = room.acquire().await?;
            if Instant::now() >= until {
                break;
            }
            in_flight.send((id, Instant::now(), place)).await.ok().context("the reader failed")?;
            send(&mut writer, request, id).await?;
        }
        anyhow::Ok(())
    };
    let receiving = async {
        let mut exchanges = Vec::new();
        while let Some((id, sent, _place)) = awaited.recv().await {
            expect_acknowledgement(&mut reader, request, id).await?;
            exchanges.push(Exchange::ending_now(sent, request.frame.len()));
        }
        Ok(exchanges)
    };
    Ok(tokio::try_join!(sending, receiving)?.1)
}

/// A request counts once it is written. The reply to `last` shows that the broker took them all.
async fn stream_unacknowledged(
    mut stream: TcpStream,
    request: &Request,
    last: &Request,
    until: Instant,
) -> Result<Vec<Exchange>> {
    // Megabytes in the kernel's buffer would count as sent, and make the rate lumpy.
    socket2::SockRef::from(&stream).set_send_buffer_size(256 * 1024)?;
    let mut exchanges = Vec::new();
    for id in (1..).take_while(|_| Instant::now() < until) {
        let sent = Instant::now();
        send(&mut stream, request, id).await?;
        exchanges.push(Exchange::ending_now(sent, request.frame.len()));
    }
    send(&mut stream, last, 0).await?;
    expect_acknowledgement(&mut stream, last, 0).await?;
    Ok(exchanges)
}

/// Begins with ApiVersions, as clients do, under the client id of `request`.
async fn connect(addr: SocketAddr, request: &Request) -> Result<TcpStream> {
    // Kafka's listen backlog is 50, and a connection past it may be reset.
    static CONNECTING: Semaphore = Semaphore::const_new(32);
    let _place = CONNECTING.acquire().await?;
    let mut stream = TcpStream::connect(addr).await?;
    stream.set_nodelay(true)?;
    stream
        .write_all(&Request::new(0, 0, &request.client_id, &ApiVersionsRequest::default()).frame)
        .await?;
    receive(&mut stream).await?;
    Ok(stream)
}

/// Writes `request` with another correlation id, without copying it.
async fn send(stream: &mut (impl AsyncWrite + Unpin), request: &Request, id: i32) -> Result<()> {
    let (frame, id) = (&request.frame, id.to_be_bytes());
    let mut parts = Buf::chain(Buf::chain(&frame[..8], &id[..]), &frame[12..]);
    Ok(stream.write_all_buf(&mut parts).await?)
}

async fn receive(stream: &mut (impl AsyncRead + Unpin)) -> Result<Bytes> {
    let length = stream.read_u32().await?;
    let mut frame = Vec::with_capacity(4 + length as usize);
    frame.extend(length.to_be_bytes());
    let mut body = stream.take(length.into());
    while body.limit() > 0 {
        ensure!(body.read_buf(&mut frame).await? > 0, "the connection closed inside a reply");
    }
    Ok(frame.into())
}

async fn expect_acknowledgement(
    stream: &mut (impl AsyncRead + Unpin),
    request: &Request,
    id: i32,
) -> Result<()> {
    let reply: ProduceResponse = numbered(request, id).decode_reply(receive(stream).await?);
    let error = reply.responses[0].partition_responses[0].error_code;
    ensure!(error == 0, "the broker refused a Produce with error {error}");
    Ok(())
}

fn numbered(request: &Request, correlation_id: i32) -> Request {
    Request { correlation_id, ..request.clone() }
}

fn produce(job: &Job, partition: i32, bytes: usize, acks: i16) -> Request {
    let mut body = samples::produce(bytes).with_acks(acks);
    body.topic_data[0].name = text(&job.topic).into();
    body.topic_data[0].partition_data[0].index = partition;
    Request::new(PRODUCE_VERSION, 0, &job.client_id, &body)
}

/// With a consumer's default sizes and wait.
fn fetch(job: &Job, partition: i32) -> Request {
    let partition =
        FetchPartition::default().with_partition(partition).with_partition_max_bytes(MIB as i32);
    let topic =
        FetchTopic::default().with_topic(text(&job.topic).into()).with_partitions(vec![partition]);
    let body = samples::fetch(0).with_topics(vec![topic]);
    Request::new(FETCH_VERSION, 0, &job.client_id, &body)
}

/// The address of each partition's leader, as the bootstrap address gives it.
fn leaders(job: &Job) -> Result<Vec<SocketAddr>> {
    let mut client = Client::connect(job.bootstrap);
    let topic = MetadataRequestTopic::default().with_name(Some(text(&job.topic).into()));
    let request = client.send(12, &MetadataRequest::default().with_topics(Some(vec![topic])));
    let MetadataResponse { brokers, mut topics, .. } = client.receive(&request);
    topics[0].partitions.sort_by_key(|partition| partition.partition_index);
    let leaders = topics[0].partitions.iter().map(|partition| {
        let leader = brokers.iter().find(|broker| broker.node_id == partition.leader_id);
        let leader = leader.context("a partition has no leader")?;
        Ok(SocketAddr::new(leader.host.parse()?, leader.port.try_into()?))
    });
    leaders.collect()
}
