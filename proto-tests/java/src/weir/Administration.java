package weir;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.config.ConfigResource;

/** What an operator's tools do. */
final class Administration {
  private Administration() {}

  static void topicLifecycle(Clients clients, String topic) throws Exception {
    clients.createTopic(topic);
    try (Admin admin = clients.admin();
        Producer<String, String> producer = clients.producer(Map.of())) {
      askEachBrokerItsId(admin);
      changeRetention(admin, topic);

      Records.send(producer, topic, 0, 10 * Records.PARTITIONS);
      TopicPartition first = new TopicPartition(topic, 0);
      var deleted = admin.deleteRecords(Map.of(first, RecordsToDelete.beforeOffset(4)));
      Check.equal(deleted.lowWatermarks().get(first).get().lowWatermark(), 4L, "the log's start");

      int grown = Records.PARTITIONS + 2;
      admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(grown))).all().get();
      Check.eventually("the topic has grown", () -> describe(admin, topic).size() == grown);

      admin.deleteTopics(List.of(topic)).all().get();
      Check.eventually(
          "the topic is gone", () -> !admin.listTopics().names().get().contains(topic));
    }
  }

  /** Hands every partition to its next replica, until each replica has led it. */
  static void moveLeaders(Clients clients, String topic) throws Exception {
    try (Admin admin = clients.admin()) {
      Map<TopicPartition, List<Integer>> replicas = new HashMap<>();
      for (TopicPartitionInfo partition : describe(admin, topic)) {
        replicas.put(
            new TopicPartition(topic, partition.partition()),
            new ArrayList<>(partition.replicas().stream().map(Node::id).toList()));
      }
      for (int move = 0; move < Clients.REPLICAS; move++) {
        replicas.values().forEach(ids -> Collections.rotate(ids, -1));
        electFirst(admin, topic, replicas);
      }
    }
  }

  private static void electFirst(
      Admin admin, String topic, Map<TopicPartition, List<Integer>> replicas) throws Exception {
    Map<TopicPartition, Optional<NewPartitionReassignment>> order = new HashMap<>();
    replicas.forEach((p, ids) -> order.put(p, Optional.of(new NewPartitionReassignment(ids))));
    admin.alterPartitionReassignments(order).all().get();
    Check.eventually(
        "the leaders have moved",
        () -> {
          admin.electLeaders(ElectionType.PREFERRED, replicas.keySet()).partitions().get();
          return describe(admin, topic).stream()
              .allMatch(p -> isLedBy(p, replicas.get(new TopicPartition(topic, p.partition()))));
        });
  }

  private static boolean isLedBy(TopicPartitionInfo partition, List<Integer> replicas) {
    return partition.leader() != null && partition.leader().id() == replicas.get(0);
  }

  /** Only a broker itself can describe its settings, so this shows where each address leads. */
  private static void askEachBrokerItsId(Admin admin) throws Exception {
    Collection<Node> brokers = admin.describeCluster().nodes().get();
    Check.equal(brokers.size(), (int) Clients.REPLICAS, "the number of brokers");
    for (Node broker : brokers) {
      ConfigResource resource = new ConfigResource(ConfigResource.Type.BROKER, broker.idString());
      Check.equal(setting(admin, resource, "node.id"), broker.idString(), "the id at " + broker);
    }
  }

  private static void changeRetention(Admin admin, String topic) throws Exception {
    ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
    ConfigEntry retention = new ConfigEntry("retention.ms", "7200000");
    AlterConfigOp change = new AlterConfigOp(retention, AlterConfigOp.OpType.SET);
    admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
    Check.eventually(
        "the retention has changed",
        () -> setting(admin, resource, retention.name()).equals(retention.value()));
  }

  private static String setting(Admin admin, ConfigResource resource, String name)
      throws Exception {
    Config config = admin.describeConfigs(Set.of(resource)).all().get().get(resource);
    return config.get(name).value();
  }

  private static List<TopicPartitionInfo> describe(Admin admin, String topic) throws Exception {
    return admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions();
  }
}
