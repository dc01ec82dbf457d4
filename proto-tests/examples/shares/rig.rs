//! The brokers, and a long link to the first of them.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::{AlterClientQuotasRequest, AlterClientQuotasResponse};
use proto_tests::clients::librdkafka::{Admin, Librdkafka};
use proto_tests::kafka::{Cluster, Listener, Spec};
use proto_tests::scripted::Client;
use proto_tests::wire::text;

use crate::cases::Brokers;
use crate::link::Link;

/// The heap and collector of Kafka's own start script. The heap is touched before the first run.
const JVM_FLAGS: &str =
    "-Xms1g -Xmx1g -XX:-UseSerialGC -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:+AlwaysPreTouch";
const FAR: &str = "FAR";
/// The link listens here, on the port that the broker has on 127.0.0.1.
const LINK_HOST: &str = "127.0.0.2";

pub struct Rig {
    pub admin: Admin,
    pub link: Link,
    kafka: Cluster,
}

impl Rig {
    pub fn start(brokers: Brokers) -> Result<Self> {
        let common = [
            Spec::NO_FENCING,
            // Kafka's default, which the test clusters lower.
            "num.network.threads=3",
            // Each run deletes its topic, and should get the disk back at once.
            "log.segment.delete.delay.ms=0",
            "log.initial.task.delay.ms=0",
        ];
        let (node_ids, own): (_, &[_]) = match brokers {
            // By default a quota lets ten seconds' worth through before it throttles.
            Brokers::OneSlow => (
                vec![1],
                &["num.io.threads=1", "log.flush.interval.messages=1", "quota.window.num=2"],
            ),
            Brokers::ThreeDefault => (vec![1, 2, 3], &["num.io.threads=8"]),
        };
        let kafka = Cluster::start(Spec {
            node_ids,
            listeners: vec![Listener::new(FAR, "PLAINTEXT").advertised_as(LINK_HOST)],
            properties: common.iter().chain(own).map(ToString::to_string).collect(),
            jvm_flags: JVM_FLAGS.split(' ').map(str::to_owned).collect(),
            ..Spec::default()
        });
        let far = kafka.nodes()[0].addr(FAR);
        let link = Link::open(SocketAddr::new(LINK_HOST.parse()?, far.port()), far)?;
        let admin = Librdkafka::new(kafka.bootstrap(Listener::DIRECT)).admin();
        Ok(Self { admin, link, kafka })
    }

    pub fn addr(&self) -> SocketAddr {
        self.kafka.nodes()[0].addr(Listener::DIRECT)
    }

    pub fn set_quota(&self, client_id: &str, bytes_a_second: usize) -> Result<()> {
        let entity = EntityData::default()
            .with_entity_type(text("client-id"))
            .with_entity_name(Some(text(client_id)));
        let rate = OpData::default()
            .with_key(text("producer_byte_rate"))
            .with_value(bytes_a_second as f64);
        let entry = EntryData::default().with_entity(vec![entity]).with_ops(vec![rate]);
        let mut client = Client::connect(self.addr());
        let request =
            client.send(1, &AlterClientQuotasRequest::default().with_entries(vec![entry]));
        let reply: AlterClientQuotasResponse = client.receive(&request);
        ensure!(reply.entries[0].error_code == 0, "Kafka refused the quota: {reply:?}");
        Ok(())
    }
}
