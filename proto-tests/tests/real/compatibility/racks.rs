//! `--rack` with a rack for each of three nodes: every client reads every record, and those that
//! can follow a redirect read them from weir's rack.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::LazyLock;

use proto_tests::clients::{Driver, Librdkafka, Step};
use proto_tests::kafka::{Cluster, Listener, Release, Spec};
use proto_tests::weir::{self, Weir};

use super::scenario::wait_until;
use crate::stage::FULLY_TUNED;

const RECORDS: usize = 3000;

static RACKED: LazyLock<Cluster> = LazyLock::new(|| {
    let selector =
        "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector";
    let properties = [Spec::NO_FENCING, "broker.rack=zone-{id}", selector].map(String::from).into();
    Cluster::start(Spec { properties, ..Spec::default() })
});

#[derive(PartialEq)]
enum Reads {
    Nearby,
    /// It is sent to the replica, and does not go.
    DespiteRedirects,
    /// Its version of Fetch has no rack.
    Unasked,
}

fn read_through_weir(name: &str, driver: Driver, flags: &str, reads: Reads) {
    let direct = RACKED.bootstrap(Listener::DIRECT);
    Librdkafka::new(&direct).admin().create_topic(name);
    let lines = (0..RECORDS).map(|number| format!("{number} {}\n", "x".repeat(1000)));
    Driver::Kcat.spawn(Step::Produce, &direct, name, &lines.collect::<String>()).finish();

    let weir = Weir::upstream(&direct).flags(format!("--rack zone-7 {flags}")).start();
    let mut consumer = driver.spawn(Step::Consume, &weir.addr().to_string(), name, "");
    let mut keys = BTreeSet::new();
    wait_until("every record", || {
        keys.extend(
            consumer.new_lines().iter().map(|line| line.split(' ').nth(1).unwrap().to_owned()),
        );
        keys.len() == RECORDS
    });
    let bytes = |labels| weir.metric("weir_rack_fetched_bytes_total", labels);
    let nearby = bytes(&[("from", "same_rack")]) / bytes(&[]);
    println!("{name} took {nearby:.3} of its bytes from weir's rack");
    assert!(if reads == Reads::Nearby { nearby >= 0.95 } else { nearby < 0.7 }, "{nearby}");
    assert_eq!(weir.metric("weir_rack_ignored_total", &[]) > 0.0, reads == Reads::DespiteRedirects);
}

#[test]
fn kcat_reads_nearby_and_check_names_a_wrong_rack() {
    read_through_weir("kcat", Driver::Kcat, "", Reads::Nearby);
    read_through_weir("kcat-tuned", Driver::Kcat, FULLY_TUNED, Reads::Nearby);
    let check = |rack| {
        let args = ["check", "--upstream", &RACKED.bootstrap(Listener::DIRECT), "--rack", rack];
        let output = Command::new(weir::binary()).args(args).output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(check("zone-42"), (Some(0), String::new()));
    let (code, said) = check("zone-a");
    assert!(code == Some(1) && said.contains("one of zone-1003, zone-42, zone-7"), "{said}");
}

macro_rules! each {
    ($($name:ident: $driver:expr, $reads:ident,)*) => {$(
        #[test]
        #[ignore = "needs Go, Python and Node.js"]
        fn $name() {
            read_through_weir(&stringify!($name).replace('_', "-"), $driver, "", Reads::$reads);
        }
    )*};
}

each! {
    java_4_4: Driver::Java(Release::LATEST), Nearby,
    java_3_9: Driver::Java(Release::PREVIOUS), Nearby,
    confluent_kafka: Driver::Python("confluent-kafka"), Nearby,
    franz_go: Driver::Go("franz-go"), Nearby,
    sarama: Driver::Go("sarama"), Nearby,
    kafkajs: Driver::KafkaJs, Nearby,
    kafka_python: Driver::Python("kafka-python"), Nearby,
    aiokafka: Driver::Python("aiokafka"), DespiteRedirects,
    kafka_go: Driver::Go("kafka-go"), Unasked,
}
