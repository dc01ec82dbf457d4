//! The limits on what one connection has in flight, and the gate that combines them.

use proto_tests::wire::samples::{self, KIB, MIB, PRODUCE_VERSION};

use crate::stage::{Stage, acknowledge, round_trip};

const REQUESTS: &str = "requests_in_flight";
const BYTES: &str = "bytes_in_flight";

/// Withholds replies, and checks for the high mark, nothing until the low mark, and the high again.
#[track_caller]
fn expect_marks(flags: &str, reason: &str, high: usize, low: usize) {
    let stage = Stage::new(flags);
    let (mut client, broker) = stage.link();
    let gap = high - low;
    let sent = client.pipeline_produces(high + 2 * gap + 1, 10 * KIB);
    broker.expect_only(&sent[..high]);

    for answered in [0, gap] {
        stage.expect_paused(reason, 1);
        acknowledge(&client, &broker, &sent[answered..][..gap - 1]);
        broker.expect_silence();

        acknowledge(&client, &broker, &sent[answered + gap - 1..][..1]);
        broker.expect_only(&sent[answered + high..][..gap]);
    }
}

#[test]
fn requests_stop_at_the_high_mark_and_resume_at_the_low() {
    expect_marks("--in-flight-requests-high 5 --in-flight-requests-low 1", REQUESTS, 5, 1);
}

#[test]
fn the_request_marks_default_to_64_and_32() {
    expect_marks("", REQUESTS, 64, 32);
}

#[test]
fn a_high_mark_of_one_passes_one_request_at_a_time() {
    expect_marks("--in-flight-requests-high 1", REQUESTS, 1, 0);
}

#[test]
fn bytes_stop_at_the_high_mark_and_resume_at_the_low() {
    expect_marks("--in-flight-bytes-high 45KiB --in-flight-bytes-low 15KiB", BYTES, 5, 1);
}

#[test]
fn the_byte_marks_default_to_8_and_4_mib() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let sent = client.pipeline_produces(14, MIB + KIB);
    broker.expect_only(&sent[..8]);

    acknowledge(&client, &broker, &sent[..4]);
    broker.expect_silence();

    acknowledge(&client, &broker, &sent[4..5]);
    broker.expect_only(&sent[8..13]);
}

#[test]
fn frames_that_were_already_read_wait_too() {
    let stage = Stage::new("--in-flight-requests-high 2");
    let (mut client, broker) = stage.link();
    let in_one_packet = client.pipeline_produces(4, 100);
    broker.expect_only(&in_one_packet[..2]);

    // Nothing more arrives on the client's socket to wake weir.
    acknowledge(&client, &broker, &in_one_packet[..2]);
    broker.expect_only(&in_one_packet[2..]);
}

#[test]
fn a_paused_connection_pushes_back_on_its_client() {
    let stage = Stage::new("--in-flight-requests-high 1");
    let (mut client, broker) = stage.link();
    let first = client.produce(KIB);
    broker.expect(&first);

    let second = client.compose_produce(16 * MIB);
    let taken = client.offer(&second.frame);
    assert!(taken < 4 * MIB, "{taken} bytes were taken from a paused client");

    client.write_in_background(second.frame.slice(taken..));
    acknowledge(&client, &broker, &[first]);
    broker.expect(&second);
}

#[test]
fn a_frame_larger_than_the_byte_mark_passes_whole() {
    let stage = Stage::new("--in-flight-bytes-high 1KiB");
    let (mut client, broker) = stage.link();
    let sent = client.pipeline_produces(2, MIB);
    broker.expect_only(&sent[..1]);

    acknowledge(&client, &broker, &sent[..1]);
    broker.expect(&sent[1]);
}

#[test]
fn each_connection_has_its_own_marks() {
    let stage = Stage::new("--in-flight-requests-high 2");
    let (mut paused, its_broker) = stage.link();
    its_broker.expect_only(&paused.pipeline_produces(3, KIB)[..2]);

    stage.expect_service();
    its_broker.expect_silence();
}

#[test]
fn acks_0_is_never_in_flight() {
    let stage = Stage::new("--in-flight-requests-high 1 --in-flight-bytes-high 1KiB");
    let (mut client, broker) = stage.link();
    for version in 3..=13 {
        broker.expect(&client.send(version, &samples::produce(KIB).with_acks(0)));
    }
    // Before v3 there is no transactional id: acks, the timeout and no topics.
    for version in 0..=2 {
        broker.expect(&client.send_raw(0, version, &[0; 10]));
    }
    stage.expect_rest();
    round_trip(&mut client, &broker);
}

#[test]
fn acks_0_does_not_overtake_a_closed_gate() {
    let stage = Stage::new("--in-flight-requests-high 1");
    let (mut client, broker) = stage.link();
    let first = [client.produce(KIB)];
    let unacknowledged = client.send(PRODUCE_VERSION, &samples::produce(KIB).with_acks(0));
    broker.expect_only(&first);

    acknowledge(&client, &broker, &first);
    broker.expect(&unacknowledged);
}

#[test]
fn lifting_one_mark_does_not_lift_the_other() {
    for (lows, lifted_first, lifted_last) in [
        ("--in-flight-requests-low 3 --in-flight-bytes-low 15KiB", REQUESTS, BYTES),
        ("--in-flight-requests-low 1 --in-flight-bytes-low 34KiB", BYTES, REQUESTS),
    ] {
        let stage =
            Stage::new(&format!("--in-flight-requests-high 4 --in-flight-bytes-high 35KiB {lows}"));
        let (mut client, broker) = stage.link();
        let sent = client.pipeline_produces(8, 10 * KIB);
        broker.expect_only(&sent[..4]);
        stage.expect_paused(lifted_first, 1);

        acknowledge(&client, &broker, &sent[..2]);
        stage.expect_paused(lifted_first, 0);
        stage.expect_paused(lifted_last, 1);
        broker.expect_silence();

        acknowledge(&client, &broker, &sent[2..3]);
        broker.expect_only(&sent[4..7]);
    }
}

#[test]
fn a_broker_that_reads_again_does_not_lift_the_mark() {
    let stage = Stage::new("--in-flight-requests-high 1");
    let (mut client, broker) = stage.link();
    let sent = client.pipeline_produces(2, 12 * MIB);
    stage.expect_paused("broker_not_reading", 1);

    broker.expect_only(&sent[..1]);
    stage.expect_paused("broker_not_reading", 0);
    stage.expect_paused(REQUESTS, 1);
}
