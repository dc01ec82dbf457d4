//! A broker that answers at once, from the catalogue.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use bytes::Bytes;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{ApiKey, MetadataResponse};
use proto_tests::scripted::{Topology, WEIR_CLIENT_ID, api_versions};
use proto_tests::wire::{self, Request, samples};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::exchange::{Catalogue, greeting};
use crate::frames::Stream;

/// The reply to a client's greeting.
static VERSIONS: LazyLock<Bytes> = LazyLock::new(|| greeting("").reply(&api_versions()));

pub struct Broker {
    pub topology: Topology,
    pub catalogue: Arc<Catalogue>,
    pub tls: Option<TlsAcceptor>,
}

impl Broker {
    /// Serves `addr` on the current runtime until that shuts down.
    pub fn listen(self: Arc<Self>, addr: SocketAddr) -> Result<()> {
        let socket = TcpSocket::new_v4()?;
        socket.set_nodelay(true)?;
        socket.set_reuseaddr(true)?;
        socket.bind(addr)?;
        tokio::spawn(self.accept(socket.listen(4096)?));
        Ok(())
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            let (stream, _) = listener.accept().await.expect("the broker accepts");
            let broker = Arc::clone(&self);
            tokio::spawn(async move {
                // Any failure closes the connection, which fails the load. Only damage needs words.
                if let Err(error) = broker.welcome(stream).await
                    && !error.is::<std::io::Error>()
                {
                    eprintln!("broker: {error}");
                }
            });
        }
    }

    async fn welcome(&self, stream: TcpStream) -> Result<()> {
        match &self.tls {
            // Left to itself, rustls reads 4 KiB at a time, and would be slower than any proxy.
            Some(tls) => {
                self.serve(tls.accept(BufReader::with_capacity(128 << 10, stream)).await?).await
            }
            None => self.serve(stream).await,
        }
    }

    /// Under access rules, weir asks which topic has the id that clients fetch by.
    fn answer_weir(&self, request: &Request) -> Option<Bytes> {
        let id = samples::fetch(1).topics[0].topic_id;
        if !request.frame.windows(16).any(|bytes| bytes == id.as_bytes()) {
            return self.topology.answer(request);
        }
        let name = samples::produce(0).topic_data.remove(0).name;
        let topic = MetadataResponseTopic::default().with_name(Some(name)).with_topic_id(id);
        Some(request.reply(&MetadataResponse::default().with_topics(vec![topic])))
    }

    async fn serve(&self, mut stream: impl Stream) -> Result<()> {
        let mut request = read_request(&mut stream).await?;
        while request.client_id == WEIR_CLIENT_ID {
            let reply = self.answer_weir(&request).context("weir asked something new")?;
            stream.write_all(&reply).await?;
            stream.flush().await?;
            request = read_request(&mut stream).await?;
        }

        if request.key == ApiKey::ApiVersions as i16 {
            let id = &request.frame[8..12];
            stream.write_all(&[&VERSIONS[..4], id, &VERSIONS[8..]].concat()).await?;
            stream.flush().await?;
            request = read_request(&mut stream).await?;
        }

        let exchange = self.catalogue.find(&request.client_id).context("an unknown client id")?;
        let mut reader = exchange.requests.reader();
        let mut finished = reader.feed(&request.frame)?;
        drop(request);
        loop {
            if let Some(replies) = &exchange.replies {
                for id in finished {
                    replies.send(&mut stream, id).await?;
                }
            }
            finished = reader.read(&mut stream).await?;
        }
    }
}

pub async fn read_frame(stream: &mut impl Stream) -> Result<Bytes> {
    let mut contents = vec![0; stream.read_u32().await? as usize];
    stream.read_exact(&mut contents).await?;
    Ok(wire::frame(&contents))
}

async fn read_request(stream: &mut impl Stream) -> Result<Request> {
    Request::parse(read_frame(stream).await?).context("a frame without a request header")
}
