//! Bytes pass unchanged, in order, and as they arrive.

use std::thread::{self, sleep};
use std::time::Duration;

use kafka_protocol::messages::{HeartbeatRequest, MetadataRequest};
use proto_tests::scripted::Socket;
use proto_tests::wire::samples::{self, FETCH_VERSION, KIB, MIB, PRODUCE_VERSION};
use proto_tests::wire::{self, Request};

use crate::stage::{METADATA_VERSION, Stage, acknowledge, begin_huge_fetch};

#[test]
fn frames_of_every_size_pass_unchanged() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    for bytes in (7..=22).flat_map(|power| [(1 << power) - 60, 1 << power]) {
        let produce = client.pipeline_produces(1, bytes);
        broker.expect(&produce[0]);
        acknowledge(&client, &broker, &produce);

        let fetch = client.fetch();
        broker.expect(&fetch);
        let reply = fetch.reply(&samples::fetch_reply(1, bytes));
        broker.write_in_background(reply.clone());
        client.expect_bytes(&reply);
    }
    stage.expect_rest();
}

#[test]
fn a_large_produce_is_cut_through() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let produce = client.compose_produce(8 * MIB);
    client.write_in_background(produce.frame.slice(..4 * MIB));
    // weir may let a batch of bytes gather before it moves them.
    broker.expect_bytes(&produce.frame[..3 * MIB]);

    client.write_in_background(produce.frame.slice(4 * MIB..));
    broker.expect_bytes(&produce.frame[3 * MIB..]);
}

#[test]
fn a_large_fetch_is_cut_through() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let fetch = client.fetch();
    broker.expect(&fetch);
    let reply = fetch.reply(&samples::fetch_reply(64, 8 * MIB));
    thread::scope(|scope| {
        scope.spawn(|| broker.write(&reply[..4 * MIB]));
        client.expect_bytes(&reply[..3 * MIB]);
    });

    broker.write_in_background(reply.slice(4 * MIB..));
    client.expect_bytes(&reply[3 * MIB..]);
}

#[test]
fn a_trickle_inside_a_large_frame_goes_on_without_the_rest() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let produce = client.compose_produce(MIB);
    let (trickled, rest) = produce.frame.split_at(10 * KIB);
    for bytes in trickled.chunks(KIB) {
        client.write(bytes);
        broker.expect_bytes(bytes);
    }
    client.write_in_background(rest.to_vec());
    broker.expect_bytes(rest);
}

#[test]
fn correlation_ids_need_not_rise_or_differ() {
    let stage = Stage::new("");
    let (client, broker) = stage.link();
    let sent = [7, 7, i32::MAX, 0, -1, i32::MIN]
        .map(|id| Request::new(PRODUCE_VERSION, id, "scripted", &samples::produce(100)));
    for produce in &sent {
        client.write(&produce.frame);
        broker.expect(produce);
    }
    acknowledge(&client, &broker, &sent);
}

#[test]
fn any_client_id_passes() {
    let stage = Stage::new("");
    let (client, broker) = stage.link();
    let heartbeat_v0 = [0, 12, 0, 0, 0, 0, 0, 9];
    let longest = [&[0x7f, 0xff][..], &[b'x'; 0x7fff]].concat();
    for client_id in [&b"\xff\xff"[..], b"\0\0", b"\0\x02\xff\xfe", &longest] {
        let request = wire::frame(&[&heartbeat_v0, client_id, &[0; 8]].concat());
        client.write(&request);
        broker.expect_bytes(&request);
    }
}

#[test]
fn replies_flow_while_the_broker_is_not_reading() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let fetch = client.fetch();
    broker.expect(&fetch);
    let blocked = client.pipeline_produces(1, 16 * MIB);
    stage.expect_paused("broker_not_reading", 1);

    let reply = fetch.reply(&samples::fetch_reply(1, MIB));
    broker.write_in_background(reply.clone());
    client.expect_bytes(&reply);
    broker.expect(&blocked[0]);
}

#[test]
fn requests_flow_while_the_client_is_not_reading() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let reply = begin_huge_fetch(&mut client, &broker);
    stage.expect_paused("client_not_reading", 1);

    broker.expect(&client.send(4, &HeartbeatRequest::default()));
    client.expect_bytes(&reply);
    stage.expect_paused("client_not_reading", 0);
}

#[test]
fn input_split_at_any_offset_gives_the_same_output_across_a_pause() {
    let stage = Stage::new("--in-flight-requests-high 2 --in-flight-requests-low 0");
    let (mut client, broker) = stage.link();
    let produce = client.compose_produce(80);
    let metadata = client.compose(METADATA_VERSION, &MetadataRequest::default());
    let fetch = client.compose(FETCH_VERSION, &samples::fetch(1));
    let requests = [&produce.frame[..], &metadata.frame, &fetch.frame].concat();

    let acknowledgement = produce.reply(&samples::produce_reply());
    let [real, rewritten] = [stage.cluster.topology(), stage.advertised()]
        .map(|brokers| [&acknowledgement[..], &metadata.reply(&brokers.metadata())].concat());
    let records = fetch.reply(&samples::fetch_reply(2, 160));

    for offset in 1..requests.len().max(records.len()) {
        write_split(&client, &requests, offset);
        broker.expect(&produce);
        broker.expect(&metadata);
        assert!(!broker.is_readable(), "a split at {offset} let a third request through");

        write_split(&broker, &real, offset);
        client.expect_bytes(&rewritten);
        broker.expect(&fetch);
        write_split(&broker, &records, offset);
        client.expect_bytes(&records);
    }
}

fn write_split(socket: &Socket, bytes: &[u8], offset: usize) {
    let (first, second) = bytes.split_at(offset % bytes.len());
    socket.write(first);
    sleep(Duration::from_millis(1));
    socket.write(second);
}

#[test]
fn busy_connections_on_several_threads_keep_their_bytes_apart() {
    let stage = Stage::new(
        "--threads 3 --in-flight-requests-high 2 --broker-produce-bytes 64KiB --buffer-memory 1MiB",
    );
    thread::scope(|scope| {
        for seed in 0..8 {
            let (mut client, broker) = stage.link();
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed);
                for _ in 0..10 {
                    let bytes = 100 << random.u32(..12);
                    for produce in client.pipeline_produces(4, bytes) {
                        broker.expect(&produce);
                        acknowledge(&client, &broker, &[produce]);
                    }
                    let fetch = client.fetch();
                    broker.expect(&fetch);
                    let reply = fetch.reply(&samples::fetch_reply(3, 4 * bytes + KIB));
                    broker.write_in_background(reply.clone());
                    client.expect_bytes(&reply);
                }
            });
        }
    });
    stage.expect_rest();
}
