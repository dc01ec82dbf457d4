//! Whom `weir top` blames, on Apache Kafka with two racks and ACLs, where only clients log in.

use std::sync::LazyLock;
use std::thread::sleep;
use std::time::Duration;

use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::{CreateAclsRequest, CreateAclsResponse, SaslHandshakeRequest};
use proto_tests::clients::Librdkafka;
use proto_tests::clients::librdkafka::{Ledger, Properties};
use proto_tests::kafka::{Cluster, Listener, Spec};
use proto_tests::scripted::Client;
use proto_tests::wait::{wait_for, wait_until};
use proto_tests::weir::Weir;
use proto_tests::wire::text;
use rdkafka::admin::ResourceSpecifier::Topic;
use rdkafka::consumer::Consumer as _;
use rdkafka::producer::BaseRecord;
use serde_json::Value;

use crate::stage::{Repeating, has_line, run};

const SASL: &str = "SASL";
const TOPIC: i8 = 2;
const GROUP: i8 = 3;

static KAFKA: LazyLock<Cluster> = LazyLock::new(|| {
    let properties = [
        Spec::NO_FENCING,
        "broker.rack=rack-{id}",
        "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:ANONYMOUS",
        "allow.everyone.if.no.acl.found=true",
        "sasl.enabled.mechanisms=PLAIN",
        "listener.name.sasl.plain.sasl.jaas.config=\
         org.apache.kafka.common.security.plain.PlainLoginModule required user_app=\"right\";",
    ];
    Cluster::start(Spec {
        node_ids: vec![1, 2],
        listeners: vec![Listener::new(SASL, "SASL_PLAINTEXT")],
        properties: properties.map(String::from).into(),
        ..Spec::default()
    })
});

fn direct() -> Librdkafka {
    Librdkafka::new(KAFKA.bootstrap(Listener::DIRECT))
}

fn start_weir() -> Weir {
    Weir::upstream(KAFKA.bootstrap(SASL)).start()
}

fn client(weir: &Weir, id: &str) -> Librdkafka {
    Librdkafka::new(weir.addr())
        .set("client.id", id)
        .set("security.protocol", "SASL_PLAINTEXT")
        .set("sasl.mechanism", "PLAIN")
        .set("sasl.username", "app")
        .set("sasl.password", "right")
}

/// Lets `user` read a topic or a group. Its first ACL shuts out all else.
fn allow_reading(user: &str, resource_type: i8, name: &str) {
    let (literal, read, allow) = (3, 3, 3);
    let acl = AclCreation::default()
        .with_resource_type(resource_type)
        .with_resource_name(text(name))
        .with_resource_pattern_type(literal)
        .with_principal(text(format!("User:{user}")))
        .with_host(text("*"))
        .with_operation(read)
        .with_permission_type(allow);
    let mut admin = Client::connect(KAFKA.nodes()[0].addr(Listener::DIRECT));
    let request = admin.send(2, &CreateAclsRequest::default().with_creations(vec![acl]));
    let reply: CreateAclsResponse = admin.receive(&request);
    assert_eq!(reply.results[0].error_code, 0);
}

/// Sends a record of 2 KB with no key, again and again.
fn producing(client: &Librdkafka, topic: &'static str, extra: Properties) -> Repeating {
    let writer = client.writer(topic, extra);
    Repeating::start(move || {
        // librdkafka itself refuses some records, once it has heard the broker's answer.
        let _ = writer.producer().send(BaseRecord::<(), _>::to(topic).payload(&[7_u8; 2000]));
        sleep(Duration::from_millis(50));
    })
}

fn top(weir: &Weir) -> String {
    let table = run(&format!("top {}", weir.admin_addr()), &[]).expect_success();
    eprintln!("{table}");
    table
}

/// Waits for a line that blames the application, and checks that no broker is blamed for errors.
#[track_caller]
fn expect_blame(weir: &Weir, line: &str) {
    wait_until(&format!("weir top to say {line:?}"), || {
        let table = top(weir);
        assert!(!table.contains("answers with errors"));
        has_line(&table, &["APPLICATION", line])
    });
}

#[test]
fn a_consumer_that_reads_everything_from_a_follower_has_no_lag() {
    let weir = start_weir();
    direct().admin().create_topic("racked");
    direct().writer("racked", &[]).write(2000);
    let consumer = client(&weir, "near").set("client.rack", "rack-2").reader("racked");
    Ledger::default().read_until(2000, &[&consumer]);

    let status: Value = serde_json::from_str(&weir.get("/status").1).unwrap();
    let received_from = |broker: i32| -> u64 {
        let connections = status["connections"].as_array().unwrap().iter();
        let fetching = connections.filter(|c| c["broker"] == broker && !c["lag"].is_null());
        fetching.map(|c| c["bytes_to_client"].as_u64().unwrap()).sum()
    };
    let (far, near) = (received_from(1), received_from(2));
    assert!(far > 0 && near > 100 * far, "broker 1 only sent it on: {far} and {near} bytes");

    weir.wait_for_metric("weir_consumer_lag_records", &[("client_id", "near")], 0.0);
    wait_for("a clean verdict", || {
        let table = top(&weir);
        assert!(!table.contains("APPLICATION"));
        table.contains("Nothing is held up").then_some(())
    });
}

#[test]
fn a_producer_without_the_write_acl() {
    let weir = start_weir();
    direct().admin().create_topic("ledger");
    allow_reading("app", TOPIC, "ledger");
    let _traffic = producing(&client(&weir, "billing"), "ledger", &[]);
    expect_blame(&weir, "billing gets TOPIC_AUTHORIZATION_FAILED for topic ledger: give its user");
    assert!(weir.metric("weir_reply_errors_total", &[("api", "Produce"), ("code", "29")]) > 0.0);
}

#[test]
fn a_record_that_is_too_large_or_has_no_key() {
    let weir = start_weir();
    let admin = direct().admin();
    for (topic, key, value, error) in [
        ("small", "max.message.bytes", "1000", "MESSAGE_TOO_LARGE"),
        ("compacted", "cleanup.policy", "compact", "INVALID_RECORD"),
    ] {
        admin.create_topic(topic);
        admin.set(Topic(topic), key, value);
        let _traffic = producing(&client(&weir, "careless"), topic, &[]);
        expect_blame(&weir, &format!("careless gets {error} for topic {topic}"));
    }
}

#[test]
fn a_topic_that_is_missing_or_hidden() {
    let weir = start_weir();
    allow_reading("someone-else", TOPIC, "hidden");
    let refresh = [("topic.metadata.refresh.interval.ms", "300")];
    for (topic, error) in
        [("misspelt", "UNKNOWN_TOPIC_OR_PARTITION"), ("hidden", "TOPIC_AUTHORIZATION_FAILED")]
    {
        let _traffic = producing(&client(&weir, "lost"), topic, &refresh);
        expect_blame(&weir, &format!("lost gets {error} for topic {topic}"));
    }
}

#[test]
fn a_wrong_password() {
    let weir = start_weir();
    let client = client(&weir, "forgetful").set("sasl.password", "wrong");
    let _traffic = producing(&client, "any", &[("reconnect.backoff.max.ms", "200")]);
    expect_blame(&weir, "forgetful gets SASL_AUTHENTICATION_FAILED: correct its user name");
    assert!(!top(&weir).contains("unreachable") && weir.is_ready());
}

#[test]
fn a_mechanism_that_the_broker_lacks() {
    let weir = start_weir();
    let (addr, handshake) =
        (weir.addr(), SaslHandshakeRequest::default().with_mechanism(text("GSSAPI")));
    let _traffic = Repeating::start(move || {
        let mut client = Client::connect(addr);
        client.send(1, &handshake);
        client.read_frame();
        sleep(Duration::from_millis(100));
    });
    expect_blame(&weir, "scripted gets UNSUPPORTED_SASL_MECHANISM: set sasl.mechanism");
}

#[test]
fn a_consumer_without_the_groups_acl() {
    let weir = start_weir();
    direct().admin().create_topic("wages");
    allow_reading("someone-else", GROUP, "payroll");
    let client = client(&weir, "nosy");
    let _traffic = Repeating::start(move || {
        let consumer = client.consumer("payroll", &[]);
        consumer.subscribe(&["wages"]).unwrap();
        consumer.poll(Duration::from_secs(1));
    });
    expect_blame(&weir, "nosy gets GROUP_AUTHORIZATION_FAILED: give its user an ACL for the group");
}
