//! Frames that no well-behaved client sends.

use kafka_protocol::messages::*;
use proto_tests::scripted::Client;
use proto_tests::wait::wait_until;
use proto_tests::wire::samples::{self, KIB};
use uuid::Uuid;

use crate::stage::{Gateway, RULES, Topic, call};

const DENIED: i16 = 29;

fn topics(test: &str) -> [Topic; 3] {
    ["both-1", "both-2", "secret"].map(|stem| Topic::create(&format!("{stem}-{test}")))
}

/// Each topic's error and the bytes of its records, in the order of `topics`.
fn outcomes(reply: &FetchResponse, topics: &[Topic]) -> Vec<Option<(i16, bool)>> {
    let of = |topic: &Topic| {
        let is_it = |it: &&fetch_response::FetchableTopicResponse| {
            it.topic == topic.name || it.topic_id == topic.id
        };
        let partition = &reply.responses.iter().find(is_it)?.partitions[0];
        Some((partition.error_code, partition.records.as_ref().is_some_and(|it| !it.is_empty())))
    };
    topics.iter().map(of).collect()
}

fn write_in_pieces(client: &Client, frame: &[u8], random: &mut fastrand::Rng) {
    let mut cuts = Vec::from_iter((0..6).map(|_| random.usize(..frame.len())));
    cuts.extend([0, random.usize(..60), frame.len()]);
    cuts.sort();
    for piece in cuts.windows(2) {
        client.write(&frame[piece[0]..piece[1]]);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

#[test]
fn a_mixed_produce_stores_only_what_is_allowed() {
    let (topics, mut random) = (topics("produce"), fastrand::Rng::with_seed(1));
    // Nothing has named these topics to this weir, so it must ask for their ids.
    let gateway = Gateway::new(RULES, "--buffer-memory 2MiB");
    let (mut client, mut rounds) = (gateway.client(), 0);
    for version in [13, 3, 8, 9, 12] {
        for bytes in [200, 100 * KIB, 900 * KIB] {
            for _ in 0..3 {
                let mut data =
                    Vec::from_iter(topics.iter().map(|it| it.records(bytes, version == 13)));
                random.shuffle(&mut data);
                let request = client.compose(version, &samples::produce(0).with_topic_data(data));
                write_in_pieces(&client, &request.frame, &mut random);
                let reply: ProduceResponse = client.receive(&request);
                let codes = topics.each_ref().map(|topic| {
                    let own = reply
                        .responses
                        .iter()
                        .find(|it| it.name == topic.name || it.topic_id == topic.id);
                    own.map(|it| {
                        (it.partition_responses[0].index, it.partition_responses[0].error_code)
                    })
                });
                assert_eq!(
                    codes,
                    [Some((0, 0)), Some((0, 0)), Some((0, DENIED))],
                    "v{version} {bytes}"
                );
                rounds += 1;
            }
        }
    }
    assert_eq!(topics.each_ref().map(Topic::stored), [1 + rounds, 1 + rounds, 1]);
    assert_eq!(
        gateway.weir.metric("weir_access_refusals_total", &[("api", "Produce")]),
        rounds as f64
    );
}

#[test]
fn a_refusal_with_acks_0_closes_the_connection_and_the_rest_is_stored() {
    let ([own, _, secret], gateway) = (topics("acks-0"), Gateway::new(RULES, ""));
    for (round, bytes) in [(1, 200), (2, 500 * KIB)] {
        let mut client = gateway.client();
        let data = vec![own.records(bytes, false), secret.records(bytes, false)];
        client.send(9, &samples::produce(0).with_acks(0).with_topic_data(data));
        client.expect_closed();
        wait_until("the allowed record", || own.stored() == 1 + round);
    }
    assert_eq!(secret.stored(), 1);
}

#[test]
fn a_made_up_id_and_a_foreign_transaction_store_nothing() {
    let ([own, other, _], gateway) =
        (topics("made-up"), Gateway::new(RULES, "--buffer-memory 2MiB"));
    let mut client = gateway.client();
    for bytes in [200, 900 * KIB] {
        let made_up = own.records(bytes, true).with_topic_id(Uuid::from_u128(77));
        let reply = call(&mut client, 13, &samples::produce(0).with_topic_data(vec![made_up]));
        assert_eq!(reply.responses[0].partition_responses[0].error_code, 100);

        let data = vec![own.records(bytes, false), other.records(bytes, false)];
        let foreign =
            samples::produce(0).with_transactional_id(Some(TransactionalId("theirs".into())));
        let reply = call(&mut client, 9, &foreign.with_topic_data(data));
        assert_eq!(
            Vec::from_iter(reply.responses.iter().map(|it| it.partition_responses[0].error_code)),
            [53, 53]
        );
    }
    assert_eq!((own.stored(), other.stored()), (1, 1));
}

#[test]
fn a_mixed_fetch_returns_only_what_is_allowed() {
    let (topics, mut random) = (topics("fetch"), fastrand::Rng::with_seed(2));
    for tuning in ["none", "wait,order,sessions --fetch-session-partitions 1"] {
        let gateway = Gateway::new(RULES, &format!("--fetch-tuning {tuning}"));
        let mut client = gateway.client();
        for version in (4..=17).rev().flat_map(|version| [version; 3]) {
            let mut asked = Vec::from_iter(topics.iter().map(|it| it.read_from(0, version >= 13)));
            random.shuffle(&mut asked);
            let request = client.compose(version, &samples::fetch(0).with_topics(asked));
            write_in_pieces(&client, &request.frame, &mut random);
            let got = outcomes(&client.receive(&request), &topics);
            assert_eq!(
                got,
                [Some((0, true)), Some((0, true)), Some((DENIED, false))],
                "v{version}"
            );
        }
    }
}

#[test]
fn a_session_takes_no_denied_topic_and_ends_with_a_right() {
    let (topics, gateway) = (topics("session"), Gateway::new(RULES, ""));
    let ([own, _, secret], mut client) = (&topics, gateway.client());
    let mut fetch = |id, epoch, asked| {
        let request =
            samples::fetch(0).with_max_wait_ms(0).with_session_id(id).with_session_epoch(epoch);
        call(&mut client, 16, &request.with_topics(asked))
    };
    let id = fetch(0, 0, vec![own.read_from(0, true)]).session_id;
    assert_eq!(outcomes(&fetch(id, 1, vec![]), &topics)[0], Some((0, true)));
    let smuggled = fetch(id, 2, vec![secret.read_from(0, true)]);
    assert_eq!(outcomes(&smuggled, &topics), [Some((0, true)), None, Some((DENIED, false))]);
    assert_eq!(fetch(id, 3, vec![]).error_code, 70);

    let id = fetch(id, 0, vec![own.read_from(0, true)]).session_id;
    gateway.change_rules(&RULES.replace(r#"read = ["read-*", "both-*"]"#, ""));
    assert_eq!(fetch(id, 1, vec![]).error_code, 70);
    assert_eq!(
        outcomes(&fetch(id, 0, vec![own.read_from(0, true)]), &topics)[0],
        Some((DENIED, false))
    );
}

#[test]
fn a_fetch_that_waits_at_the_broker_gets_no_record_once_its_right_has_ended() {
    let (own, gateway) = (Topic::create("read-parked"), Gateway::new(RULES, "--fetch-tuning none"));
    let mut client = gateway.client();
    client.send(
        12,
        &samples::fetch(0).with_max_wait_ms(60_000).with_topics(vec![own.read_from(1, false)]),
    );
    gateway.weir.wait_for_metric("weir_in_flight_requests", &[], 1.0);
    gateway.change_rules("");
    assert!(own.append());
    assert!(client.read_until_closed().len() <= 8, "more than the reply's length and id arrived");
}

#[test]
fn a_client_cannot_fetch_as_a_follower() {
    let (own, gateway) = (Topic::create("read-follower"), Gateway::new(RULES, ""));
    let request =
        samples::fetch(0).with_replica_id(2.into()).with_topics(vec![own.read_from(0, false)]);
    assert_eq!(
        outcomes(&call(&mut gateway.client(), 12, &request), &[own]),
        [Some((DENIED, false))]
    );
}
