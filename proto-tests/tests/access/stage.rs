//! One broker with Kafka's own authorizer, to which weir comes as a super user.

use std::net::SocketAddr;
use std::process::Command;
use std::sync::LazyLock;

use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::produce_request::TopicProduceData;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;
use proto_tests::clients::Run;
use proto_tests::kafka::{Cluster, Listener, Spec};
use proto_tests::pki::Folder;
use proto_tests::scripted::Client;
use proto_tests::wait::wait_until;
use proto_tests::weir::{self, Weir};
use proto_tests::wire::{samples, text};
use uuid::Uuid;

pub const USER: &str = "shop";
pub const PASSWORD: &str = "hunter2";
const GUARDED: &str = "GUARDED";

/// Each right is to the names that begin with it.
pub const RULES: &str = r#"
[[allow]]
who = "shop"
write = ["write-*", "both-*"]
read = ["read-*", "both-*"]
describe = ["describe-*"]
manage = ["manage-*"]
groups = ["groups-*"]
transactions = ["transactions-*"]
"#;

/// The same as ACLs: a resource type, a prefix and operations, by Kafka's numbers.
const ACLS: [(i8, &str, &[i8]); 7] = [
    (2, "write-", &[4]),
    (2, "read-", &[3]),
    (2, "both-", &[3, 4]),
    (2, "describe-", &[8, 10]),
    (2, "manage-", &[5, 6, 7, 11]),
    (3, "groups-", &[2]),
    (5, "transactions-", &[4]),
];

pub static KAFKA: LazyLock<Cluster> = LazyLock::new(|| {
    let login = "org.apache.kafka.common.security.plain.PlainLoginModule required";
    let kafka = Cluster::start(Spec {
        node_ids: vec![1],
        listeners: vec![Listener::new(GUARDED, "SASL_PLAINTEXT")],
        properties: vec![
            Spec::NO_FENCING.to_owned(),
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer".into(),
            "super.users=User:ANONYMOUS\nsasl.enabled.mechanisms=PLAIN\nlog.retention.ms=-1".into(),
            format!(
                "listener.name.guarded.plain.sasl.jaas.config={login} user_{USER}=\"{PASSWORD}\";"
            ),
        ],
        ..Spec::default()
    });
    let acls = ACLS.iter().flat_map(|&(kind, prefix, operations)| {
        operations.iter().map(move |&operation| {
            let (prefixed, allow) = (4, 3);
            AclCreation::default()
                .with_resource_type(kind)
                .with_resource_name(text(prefix))
                .with_resource_pattern_type(prefixed)
                .with_principal(text(format!("User:{USER}")))
                .with_host(text("*"))
                .with_operation(operation)
                .with_permission_type(allow)
        })
    });
    let mut admin = Client::connect(kafka.nodes()[0].addr(Listener::DIRECT));
    let created = call(&mut admin, 3, &CreateAclsRequest::default().with_creations(acls.collect()));
    assert!(created.results.iter().all(|result| result.error_code == 0), "{created:?}");
    kafka
});

pub fn open_addr() -> SocketAddr {
    KAFKA.nodes()[0].addr(Listener::DIRECT)
}

pub fn guarded_addr() -> SocketAddr {
    KAFKA.nodes()[0].addr(GUARDED)
}

pub struct Gateway {
    pub weir: Weir,
    pub files: Folder,
}

impl Gateway {
    pub fn new(rules: &str, flags: &str) -> Self {
        let files = Folder::default();
        users(&["add", USER, "--file", &files.path("users")], PASSWORD);
        let own = format!(
            "--listen-users {} --access-rules {}",
            files.path("users"),
            files.write("rules", rules)
        );
        Self { weir: Weir::upstream(open_addr()).flags(own).flags(flags).start(), files }
    }

    pub fn client(&self) -> Client {
        log_in(self.weir.broker_addr(1))
    }

    /// Returns once weir has taken them up.
    pub fn change_rules(&self, rules: &str) {
        let reloads = || self.weir.log().lines_with(&["reloaded the access rules"]).len();
        let before = reloads();
        self.files.write("rules", rules);
        wait_until("the rules to be reloaded", || reloads() > before);
    }
}

pub fn users(args: &[&str], input: &str) -> Vec<String> {
    Run::spawn(Command::new(weir::binary()).arg("users").args(args), input).finish()
}

pub fn log_in(addr: SocketAddr) -> Client {
    let mut client = Client::connect(addr);
    call(&mut client, 1, &SaslHandshakeRequest::default().with_mechanism(text("PLAIN")));
    let message =
        SaslAuthenticateRequest::default().with_auth_bytes(format!("\0{USER}\0{PASSWORD}").into());
    assert_eq!(call(&mut client, 2, &message).error_code, 0);
    client
}

#[track_caller]
pub fn call<R: Request>(client: &mut Client, version: i16, body: &R) -> R::Response {
    let request = client.send(version, body);
    client.receive(&request)
}

/// A topic of one partition, which begins with one record.
#[derive(Clone)]
pub struct Topic {
    pub name: TopicName,
    pub id: Uuid,
}

impl Topic {
    pub fn create(name: &str) -> Self {
        let mut admin = Client::connect(open_addr());
        let new = CreatableTopic::default().with_name(text(name).into());
        let new = new.with_num_partitions(1).with_replication_factor(1);
        let created = call(&mut admin, 7, &CreateTopicsRequest::default().with_topics(vec![new]));
        assert_eq!(created.topics[0].error_code, 0, "{created:?}");
        let topic = Self { name: text(name).into(), id: created.topics[0].topic_id };
        wait_until("the topic to take a record", || topic.append());
        topic
    }

    pub fn append(&self) -> bool {
        let request = samples::produce(0).with_topic_data(vec![self.records(100, false)]);
        let reply = call(&mut Client::connect(open_addr()), 12, &request);
        reply.responses[0].partition_responses[0].error_code == 0
    }

    pub fn records(&self, bytes: usize, by_id: bool) -> TopicProduceData {
        let data = samples::produce(bytes).topic_data.remove(0).with_name(TopicName::default());
        if by_id { data.with_topic_id(self.id) } else { data.with_name(self.name.clone()) }
    }

    pub fn read_from(&self, offset: i64, by_id: bool) -> FetchTopic {
        let partition =
            FetchPartition::default().with_fetch_offset(offset).with_partition_max_bytes(1 << 20);
        let topic = FetchTopic::default().with_partitions(vec![partition]);
        if by_id { topic.with_topic_id(self.id) } else { topic.with_topic(self.name.clone()) }
    }

    pub fn latest(&self) -> ListOffsetsTopic {
        let partition = ListOffsetsPartition::default().with_timestamp(-1);
        ListOffsetsTopic::default().with_name(self.name.clone()).with_partitions(vec![partition])
    }

    pub fn stored(&self) -> i64 {
        let request = ListOffsetsRequest::default()
            .with_replica_id((-1).into())
            .with_topics(vec![self.latest()]);
        call(&mut Client::connect(open_addr()), 7, &request).topics[0].partitions[0].offset
    }
}
