//! The programs behind the scripts in Kafka's `bin`, of the latest release.

use proto_tests::clients::{Librdkafka, Run};
use proto_tests::kafka::{Cluster, Jvm, Release};

use super::route::Route;

struct Tools<'a>(&'a Route<'a>);

impl Tools<'_> {
    /// `line` is a class and its arguments, in which NAME stands for the topic or the group.
    #[track_caller]
    fn run_with(&self, line: &str, input: &str) -> String {
        let line = line.replace("NAME", &self.0.name);
        let (class, args) = line.split_once(' ').expect("a class and arguments");
        let class = format!("org.apache.kafka.tools.{class}");
        let mut java = Jvm::command(&Release::get(Release::LATEST).libs(), &class);
        let args = args.replace("SERVER", &format!("--bootstrap-server {}", self.0.bootstrap));
        Run::spawn(java.args(args.split(' ')), input).finish().join("\n")
    }

    #[track_caller]
    fn expect(&self, line: &str, texts: &[impl AsRef<str>]) {
        let output = self.run_with(line, "");
        let words = output.split_whitespace().collect::<Vec<_>>().join(" ");
        for text in texts {
            let text = text.as_ref().replace("NAME", &self.0.name);
            assert!(words.contains(&text), "{line} did not print {text:?}:\n{output}");
        }
    }
}

pub fn work_with_a_topic(route: &Route) {
    let tools = Tools(route);
    let create = "TopicCommand SERVER --create --topic NAME --partitions 1 --replication-factor 3";
    tools.expect(create, &["Created topic NAME"]);
    tools.run_with("ConsoleProducer SERVER --topic NAME", "one\ntwo\nthree\n");
    let consume = "consumer.ConsoleConsumer SERVER --topic NAME --group NAME --from-beginning";
    assert_eq!(tools.run_with(&format!("{consume} --max-messages 2"), ""), "one\ntwo");
    tools.expect("GetOffsetShell SERVER --topic NAME", &["NAME:0:3"]);

    let groups = "consumer.group.ConsumerGroupCommand SERVER --group NAME";
    tools.expect(&format!("{groups} --describe"), &["NAME NAME 0 2 3 1"]);
    let rewind = format!("{groups} --reset-offsets --topic NAME --to-offset 1 --execute");
    tools.expect(&rewind, &["NAME NAME 0 1"]);
    assert_eq!(tools.run_with(&format!("{consume} --max-messages 2"), ""), "two\nthree");

    let alter = "ConfigCommand SERVER --topic NAME --alter --add-config retention.ms=7200000";
    tools.expect(alter, &["Completed updating config"]);
    let described = ["ReplicationFactor: 3", "retention.ms=7200000"];
    tools.expect("TopicCommand SERVER --describe --topic NAME", &described);

    let load = "ProducerPerformance SERVER --topic NAME --num-records 5000 --record-size 1000";
    tools.expect(&format!("{load} --throughput -1"), &["5000 records sent"]);
    tools.expect("GetOffsetShell SERVER --topic NAME", &["NAME:0:5003"]);
}

pub fn inspect_the_cluster(kafka: &Cluster, route: &Route) {
    let tools = Tools(route);
    Librdkafka::new(&route.bootstrap).admin().create_topic(&route.name);
    tools.expect("ClusterTool cluster-id SERVER", &[Cluster::ID]);
    let endpoints: Vec<_> = route.brokers.iter().map(|addr| addr.replace(':', " ")).collect();
    tools.expect("ClusterTool list-endpoints SERVER", &endpoints);
    let answers: Vec<_> = route.brokers.iter().map(|addr| format!("{addr} (id:")).collect();
    tools.expect("BrokerApiVersionsCommand SERVER", &answers);
    let brokers: Vec<_> =
        kafka.nodes().iter().map(|it| format!("\"broker\":{}", it.id())).collect();
    tools.expect("LogDirsCommand SERVER --describe --topic-list NAME", &brokers);
    tools.expect("MetadataQuorumCommand SERVER describe --status", &[Cluster::ID, "CurrentVoters"]);
    tools.expect("FeatureCommand SERVER describe", &["metadata.version"]);
    let elect = "LeaderElectionCommand SERVER --election-type preferred --topic NAME --partition 0";
    tools.expect(elect, &["NAME-0"]);
    tools.expect("TransactionsCommand SERVER list", &["TransactionalId"]);
}
