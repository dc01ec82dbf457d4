//! Each kind of fault, with Java and librdkafka against Apache Kafka. The manual's recipes are
//! read from the manual.

use std::time::Duration;

use proto_tests::wait::{PATIENCE, wait_until};
use rdkafka::consumer::Consumer;
use rdkafka::producer::BaseRecord;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::application::{Library, RECORDS, Story, start_weir};
use crate::real::direct;

const MANUAL: &str = include_str!("../../../../docs/faults.md");
const EACH_ONCE: [u64; RECORDS] = [0, 1, 2, 3, 4, 5];

/// The last block of shell commands under a heading.
fn commands(heading: &str) -> &'static str {
    let section = MANUAL.split_once(&format!("### {heading}\n")).unwrap().1;
    let section = section.split("\n##").next().unwrap();
    section.rsplit_once("```sh\n").unwrap().1.split_once("```").unwrap().0
}

fn recipe(heading: &str) -> &'static str {
    commands(heading).split_once("--fault '").unwrap().1.split_once('\'').unwrap().0
}

/// Runs `case` with each library at once, each on a topic of its own.
fn with_each(name: &str, case: impl Fn(Library, &str) + Sync) {
    std::thread::scope(|scope| {
        for library in [Library::Java, Library::Librdkafka] {
            let (case, topic) = (&case, format!("{name}-{library:?}"));
            scope.spawn(move || {
                direct().admin().create_topic(&topic);
                case(library, &topic);
            });
        }
    });
}

fn stored(topic: &str) -> Vec<u64> {
    let (reader, mut values) = (direct().reader(topic), Vec::new());
    let (_, end) = reader.fetch_watermarks(topic, 0, PATIENCE).unwrap();
    wait_until("every stored record", || {
        if let Some(record) = reader.poll(Duration::from_millis(100)) {
            values.push(record.unwrap().payload_view::<str>().unwrap().unwrap().parse().unwrap());
        }
        values.len() as i64 == end
    });
    values
}

#[track_caller]
fn expect_a_stall_and_no_loss(story: &Story, topic: &str, millis: u64) {
    assert!(story.numbers("took").into_iter().any(|took| took >= millis), "{story:?}");
    assert_eq!((story.lines("failed"), stored(topic)), (vec![], EACH_ONCE.into()));
}

#[test]
fn a_lost_reply_leaves_a_duplicate_unless_the_producer_is_idempotent() {
    for (idempotence, expected) in [("false", &[0, 1, 2, 2, 3, 4, 5][..]), ("true", &EACH_ONCE)] {
        with_each(&format!("lost-{idempotence}"), |library, topic| {
            let story = library.produce(
                topic,
                recipe("Duplicates"),
                &[("enable.idempotence", idempotence)],
            );
            assert_eq!((story.lines("failed"), stored(topic)), (vec![], expected.into()));
        });
    }
}

#[test]
fn an_error_fails_one_record_which_the_broker_never_sees() {
    with_each("poison", |library, topic| {
        let failed = library.produce(topic, recipe("A poison error"), &[]).lines("failed");
        assert!(
            matches!(&failed[..], [it] if it.starts_with("2 ") && it.contains("InvalidRecord")),
            "{failed:?}"
        );
        assert_eq!(stored(topic), [0, 1, 3, 4, 5]);
    });
}

#[test]
fn a_delay_makes_replies_late() {
    with_each("slow", |library, topic| {
        expect_a_stall_and_no_loss(
            &library.produce(topic, recipe("A slow broker"), &[]),
            topic,
            2500,
        );
    });
}

#[test]
fn a_throttle_is_seen_by_the_client_and_holds_it_back() {
    with_each("throttle", |library, topic| {
        let story = library.produce(topic, "throttle by=2s api=Produce nth=2", &[]);
        assert_eq!(story.numbers("throttled"), [2000]);
        expect_a_stall_and_no_loss(&story, topic, 1500);
    });
}

#[test]
fn producers_ride_out_a_broker_that_is_down() {
    with_each("down", |library, topic| {
        let story = library.produce(topic, recipe("An outage"), &[("enable.idempotence", "true")]);
        expect_a_stall_and_no_loss(&story, topic, 2500);
    });
}

#[test]
fn producers_ride_out_a_broker_that_is_frozen() {
    with_each("frozen", |library, topic| {
        // With no retry to make, even a plain producer leaves no duplicate.
        let story = library.produce(
            topic,
            "freeze broker=1 after=2s for=3s",
            &[("enable.idempotence", "false")],
        );
        expect_a_stall_and_no_loss(&story, topic, 2500);
    });
}

#[test]
fn a_rebalance_in_the_middle_of_a_batch_has_it_processed_again() {
    let classic = [("group.protocol", "classic"), ("heartbeat.interval.ms", "200")];
    for properties in [&classic[..], &[("group.protocol", "consumer")]] {
        with_each(&format!("rebalance-{}", properties[0].1), |library, topic| {
            let writer = direct().writer(topic, &[("linger.ms", "200")]);
            for value in EACH_ONCE.map(|number| number.to_string()) {
                writer
                    .producer()
                    .send(BaseRecord::<(), _>::to(topic).partition(0).payload(&value))
                    .unwrap();
            }
            wait_until("the records", || writer.delivered() == RECORDS);

            let midway = commands("A rebalance in the middle of a batch").replace("billing", topic);
            let story = library.consume(topic, &midway, properties);
            let processed = story.numbers("processed");
            assert_eq!(story.numbers("lost"), [6], "{story:?}");
            assert!(processed.ends_with(&EACH_ONCE), "{story:?}");
            // Once fenced, this client commits as an outsider, which a group with no members allows.
            let may_commit = matches!((library, properties[0].1), (Library::Java, "consumer"));
            assert!(may_commit || processed.len() > RECORDS, "{story:?}");
        });
    }
}

#[test]
fn an_error_for_one_topic_leaves_a_consumers_other_topic_alone() {
    for topic in ["spared", "struck"] {
        direct().admin().create_topic(topic);
        direct().writer(topic, &[]).write(300);
    }
    let weir =
        start_weir(&["--fault", "error code=TOPIC_AUTHORIZATION_FAILED api=Fetch topic=struck"]);
    let consumer = proto_tests::clients::Librdkafka::new(weir.addr()).consumer("both", &[]);
    let mut partitions = TopicPartitionList::new();
    ["spared", "struck"].iter().for_each(|topic| partitions.add_partition_range(topic, 0, 5));
    partitions.set_all_offsets(Offset::Beginning).unwrap();
    consumer.assign(&partitions).unwrap();
    let (mut records, mut errors) = (0, 0);
    wait_until("one topic's records and the other's error", || {
        match consumer.poll(Duration::from_millis(100)) {
            Some(Ok(record)) => {
                assert_eq!(record.topic(), "spared");
                records += 1;
            }
            Some(Err(error)) => {
                errors += usize::from(error.to_string().contains("TopicAuthorizationFailed"))
            }
            None => {}
        }
        records == 300 && errors > 0
    });
}
