//! Memory stays flat however much a peer sends or leaves unread.

use std::thread::{self, sleep};
use std::time::Duration;

use proto_tests::scripted::Topology;
use proto_tests::wait::wait_until;
use proto_tests::wire::samples::{self, KIB, MIB, PRODUCE_VERSION};
use proto_tests::wire::{Request, text};

use crate::stage::{Stage, acknowledge, ask_for_metadata, begin_huge_fetch};

const BUFFERS: &str = "weir_buffer_memory_used_bytes";
/// Room for code that is paged in late, and for the allocator's slack.
const FLAT: usize = 4 * MIB;

#[test]
fn a_hundred_stalled_consumers_leave_weir_under_8_mib_beyond_its_program() {
    let stage = Stage::new("");
    let stalled = [(); 100].map(|()| {
        let (mut client, broker) = stage.link();
        let reply = begin_huge_fetch(&mut client, &broker);
        client.expect_bytes(&reply[..KIB]);
        (client, broker, reply)
    });
    stage.expect_paused("client_not_reading", 100);

    let (mut healthy, broker) = stage.link();
    let reply = begin_huge_fetch(&mut healthy, &broker);
    healthy.expect_bytes(&reply);
    stage.expect_service();

    for (client, _broker, reply) in stalled {
        client.expect_bytes(&reply[KIB..]);
    }
    // A debug build's code alone is 20 to 30 MiB, according to how the page cache holds it.
    let weir = stage.weir.process();
    let peak = weir.peak_resident_bytes() - (weir.resident_bytes() - weir.anonymous_bytes());
    assert!(peak < 8 * MIB as u64, "weir peaked at {peak} bytes");
    stage.expect_rest();
}

fn stall_a_consumer(flags: &str, stall: Duration) {
    let stage = Stage::new(flags);
    let baseline = stage.warm_resident_bytes();
    let (mut client, broker) = stage.link();
    let reply = begin_huge_fetch(&mut client, &broker);
    client.expect_bytes(&reply[..MIB]);

    sleep(stall);
    client.expect_bytes(&reply[MIB..]);
    assert!(stage.peak_growth_since(baseline) < FLAT);
}

#[test]
fn a_consumer_may_stall_for_longer_than_the_deadline() {
    stall_a_consumer("--request-deadline 1s", Duration::from_secs(2));
}

#[test]
#[ignore = "takes over a minute"]
fn a_consumer_may_stall_for_over_a_minute() {
    stall_a_consumer("", Duration::from_secs(65));
}

#[test]
fn a_million_acks_0_produces_arrive_and_leave_nothing_behind() {
    let stage = Stage::new("");
    let baseline = stage.warm_resident_bytes();
    let (mut client, broker) = stage.link();
    let produce = |_| client.compose(PRODUCE_VERSION, &samples::produce(80).with_acks(0)).frame;
    let thousand = (0..1000).map(produce).collect::<Vec<_>>().concat();

    thread::scope(|scope| {
        scope.spawn(|| (0..1000).for_each(|_| client.write(&thousand)));
        (0..1000).for_each(|_| broker.expect_bytes(&thousand));
    });
    assert_eq!(stage.metadata_over(&mut client, &broker), stage.advertised().metadata());
    stage.expect_rest();
    assert!(stage.peak_growth_since(baseline) < FLAT);
}

#[test]
fn the_memory_limit_holds_while_peers_on_both_sides_do_not_read() {
    let stage = Stage::new("--buffer-memory 1MiB --broker-produce-bytes 1GiB");
    let baseline = stage.warm_resident_bytes();
    let consumers = [(); 20].map(|()| {
        let (mut client, broker) = stage.link();
        let reply = begin_huge_fetch(&mut client, &broker);
        (client, broker, reply)
    });
    let produce = stage.link().0.compose_produce(8 * MIB);
    let producers = [(); 20].map(|()| {
        let (client, broker) = stage.link();
        client.write_in_background(produce.frame.clone());
        (client, broker)
    });
    stage.expect_paused("client_not_reading", 20);
    stage.expect_paused("broker_not_reading", 20);

    let used = stage.weir.metric(BUFFERS, &[]);
    assert!(used > 0.0 && used <= MIB as f64, "{used} bytes of buffers");
    stage.expect_service();

    for (client, broker) in producers {
        broker.expect(&produce);
        acknowledge(&client, &broker, std::slice::from_ref(&produce));
    }
    for (client, _broker, reply) in consumers {
        client.expect_bytes(&reply);
    }
    assert!(stage.peak_growth_since(baseline) < MIB + FLAT);
    stage.weir.wait_for_metric(BUFFERS, &[], 0.0);
}

#[test]
fn closed_connections_leave_no_descriptors_or_buffers() {
    let stage = Stage::new("");
    let sockets = || {
        let descriptors = stage.weir.process().descriptors();
        descriptors.iter().filter(|target| target.starts_with("socket:")).count()
    };
    let before = sockets();
    for round in 0..60 {
        let (mut client, broker) = stage.link();
        let produce = client.compose_produce(256 * KIB);
        client.write(&produce.frame[..round * KIB]);
        match round % 4 {
            0 => client.reset(),
            1 => broker.reset(),
            2 => client.finish_writing(),
            _ => broker.finish_writing(),
        }
    }
    stage.weir.wait_for_metric("weir_connections_open", &[], 0.0);
    stage.weir.wait_for_metric(BUFFERS, &[], 0.0);
    stage.expect_rest();
    // A probe of the broker may be under way.
    wait_until("the sockets to close", || sockets() <= before + 1);
}

#[test]
fn the_memory_limit_holds_while_many_connections_are_paused_with_requests_read() {
    let stage = Stage::new("--buffer-memory 1MiB --in-flight-requests-high 1");
    let baseline = stage.warm_resident_bytes();
    let produce = Request::new(PRODUCE_VERSION, 2, "scripted", &samples::produce(10 * KIB));
    let links = [(); 200].map(|()| {
        let (client, broker) = stage.link();
        client.write(&produce.frame.repeat(10));
        (client, broker)
    });
    stage.expect_paused("requests_in_flight", 200);
    let used = stage.weir.metric(BUFFERS, &[]);
    assert!(used > 0.0 && used <= MIB as f64, "{used} bytes of buffers");

    for (client, broker) in &links {
        for _ in 0..10 {
            broker.expect(&produce);
            acknowledge(client, broker, std::slice::from_ref(&produce));
        }
    }
    assert!(stage.peak_growth_since(baseline) < MIB + FLAT);
    stage.weir.wait_for_metric(BUFFERS, &[], 0.0);
}

#[test]
fn a_broker_that_freezes_inside_replies_does_not_hold_up_anothers() {
    let stage = Stage::with_brokers([1, 2], "");
    let reply = |request: &Request, brokers: Topology| {
        let mut metadata = brokers.metadata();
        // As long as a list of some hundreds of brokers, before many topics.
        metadata.brokers[0].rack = Some(text("r".repeat(20 * KIB)));
        request.reply(&metadata.with_unknown_tagged_field(9, vec![0; 2 * MIB].into()))
    };
    let _frozen = [(); 12].map(|()| {
        let (mut client, broker) = stage.link();
        let request = ask_for_metadata(&mut client, &broker);
        broker.write(&reply(&request, stage.cluster.topology())[..10 * KIB]);
        (client, broker)
    });

    let (mut client, broker) = stage.link_to(2);
    let request = ask_for_metadata(&mut client, &broker);
    let real = reply(&request, stage.cluster.topology());
    broker.write(&real[..10 * KIB]);
    client.expect_silence();
    broker.write_in_background(real.slice(10 * KIB..));
    client.expect_bytes(&reply(&request, stage.advertised()));
}
