package weir;

import java.time.Duration;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.GroupListing;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.admin.TransactionListing;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.ShareConsumer;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.ApiException;
import org.apache.kafka.common.quota.ClientQuotaFilter;

/** Tries each operation on topics and groups with each right, and prints how it ended. */
final class Access {
  private static final Duration BRIEFLY = Duration.ofMillis(20);

  private final Clients clients;
  private final Admin admin;
  private final String suffix;
  private final List<String> topics;

  /** An operation with no result worth comparing. */
  private interface Action {
    void run() throws Exception;
  }

  private Access(Clients clients, Admin admin, String suffix) {
    this.clients = clients;
    this.admin = admin;
    this.suffix = suffix;
    topics = named("write", "read", "both", "describe", "manage", "secret");
  }

  static void tryEverything(Clients clients, String suffix) throws Exception {
    try (Admin admin = clients.admin()) {
      Access access = new Access(clients, admin, suffix);
      access.produce();
      access.transact();
      access.consume();
      access.share();
      access.inspectGroups();
      access.inspectCluster();
      access.administerTopics();
    }
  }

  private void produce() {
    try (Producer<String, String> producer = clients.producer(Map.of())) {
      for (String topic : topics) {
        awaited("send " + topic, () -> producer.send(record(topic)).get());
      }
    }
  }

  private void transact() {
    for (String id : named("transactions", "secret")) {
      for (String topic : named("both", "read", "write")) {
        try (Producer<String, String> producer = clients.producer(Map.of("transactional.id", id));
            Consumer<String, String> member = member("groups-" + id, "classic")) {
          awaited(
              "transact " + id + " " + topic,
              () -> {
                producer.initTransactions();
                producer.beginTransaction();
                producer.send(record(topic)).get();
                producer.sendOffsetsToTransaction(start(topic), member.groupMetadata());
                producer.commitTransaction();
              });
        }
      }
      asked("describe " + id, admin.describeTransactions(List.of(id)).all());
    }
    note(
        "transactions",
        () ->
            own(
                admin.listTransactions().all().get().stream()
                    .map(TransactionListing::transactionalId)
                    .toList()));
  }

  private void consume() {
    for (String protocol : List.of("classic", "consumer")) {
      for (String group : named("groups-" + protocol, "secret-" + protocol)) {
        for (String topic : named("read", "write", "secret")) {
          String what = protocol + " " + group + " " + topic;
          try (Consumer<String, String> member = member(group, protocol)) {
            awaited("commit " + what, () -> member.commitSync(start(topic)));
            awaited("committed " + what, () -> member.committed(start(topic).keySet()));
          }
          try (Consumer<String, String> member = member(group + topic, protocol)) {
            member.subscribe(List.of(topic));
            awaited(
                "poll " + what,
                () -> Check.eventually(what, () -> member.poll(BRIEFLY).count() > 0));
          }
        }
      }
    }
    try (Consumer<String, String> member = member("groups-regex-" + suffix, "consumer")) {
      member.subscribe(new SubscriptionPattern(".*-" + suffix));
      note("regex", () -> assignedTopics(member));
    }
  }

  private Set<String> assignedTopics(Consumer<String, String> member) throws Exception {
    Check.eventually(
        "the member has partitions",
        () -> {
          try {
            member.poll(BRIEFLY);
          } catch (ApiException unreadable) {
            // It may see topics that it may not read.
            member.pause(member.assignment());
          }
          return !member.assignment().isEmpty();
        });
    return own(member.assignment().stream().map(TopicPartition::topic).toList());
  }

  private void share() {
    for (String group : named("groups-share", "secret-share")) {
      ConfigResource resource = new ConfigResource(ConfigResource.Type.GROUP, group);
      asked("configure " + group, set(resource, "share.auto.offset.reset", "earliest"));
      for (String topic : named("read", "write", "secret")) {
        try (ShareConsumer<String, String> member = clients.shareConsumer(group)) {
          member.subscribe(List.of(topic));
          awaited(
              "share " + group + " " + topic,
              () -> Check.eventually(topic, () -> member.poll(BRIEFLY).count() > 0));
        } catch (RuntimeException whileClosing) {
          System.out.println("the share consumer did not close: " + whileClosing);
        }
      }
      asked("describe " + group, admin.describeShareGroups(List.of(group)).all());
    }
  }

  private void inspectGroups() {
    note(
        "groups",
        () -> own(admin.listGroups().all().get().stream().map(GroupListing::groupId).toList()));
    for (String group : named("groups-classic", "secret-classic")) {
      asked("describe " + group, admin.describeConsumerGroups(List.of(group)).all());
      note(
          "offsets " + group,
          () -> {
            var offsets = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata();
            return offsets.get().keySet();
          });
      for (String topic : named("read", "write")) {
        asked("rewind " + topic, admin.alterConsumerGroupOffsets(group, start(topic)).all());
        asked(
            "forget " + topic,
            admin.deleteConsumerGroupOffsets(group, start(topic).keySet()).all());
      }
    }
    for (String group : named("groups-consumer", "secret-consumer")) {
      asked("delete " + group, admin.deleteConsumerGroups(List.of(group)).all());
    }
  }

  private void inspectCluster() {
    ConfigResource broker = new ConfigResource(ConfigResource.Type.BROKER, "1");
    asked("cluster", admin.describeCluster().nodes());
    asked("broker's configs", admin.describeConfigs(List.of(broker)).all());
    asked("configure the broker", set(broker, "log.cleaner.threads", "1"));
    asked("acls", admin.describeAcls(AclBindingFilter.ANY).values());
    asked("log dirs", admin.describeLogDirs(List.of(1)).allDescriptions());
    asked("quotas", admin.describeClientQuotas(ClientQuotaFilter.all()).entities());
    asked("credentials", admin.describeUserScramCredentials().all());
    asked("reassignments", admin.listPartitionReassignments().reassignments());
    asked("quorum", admin.describeMetadataQuorum().quorumInfo());
    asked("elect", admin.electLeaders(ElectionType.PREFERRED, start(topics.get(0)).keySet()).all());
  }

  /** Each request names all of the topics, so that only a part of it is refused. */
  private void administerTopics() {
    note("topics", () -> own(admin.listTopics().names().get()));
    each("describe", admin.describeTopics(topics).topicNameValues());
    var firsts = topics.stream().map(topic -> new TopicPartition(topic, 0)).toList();
    var offsets = admin.listOffsets(all(firsts, OffsetSpec.latest()));
    var producers = admin.describeProducers(firsts);
    for (TopicPartition first : firsts) {
      asked("offsets " + first, offsets.partitionResult(first));
      asked("producers " + first, producers.partitionResult(first));
    }
    var resources =
        topics.stream().map(topic -> new ConfigResource(ConfigResource.Type.TOPIC, topic)).toList();
    each("configs", admin.describeConfigs(resources).values());
    each(
        "configure",
        admin.incrementalAlterConfigs(all(resources, change("retention.ms", "-1"))).values());
    each("trim", admin.deleteRecords(all(firsts, RecordsToDelete.beforeOffset(0))).lowWatermarks());
    each("grow", admin.createPartitions(all(topics, NewPartitions.increaseTo(2))).values());
    var more = topics.stream().map(topic -> new NewTopic(topic + "-new", 1, (short) 1)).toList();
    each("create", admin.createTopics(more).values());
    each("delete", admin.deleteTopics(topics).topicNameValues());
  }

  private KafkaFuture<Void> set(ConfigResource resource, String key, String value) {
    return admin.incrementalAlterConfigs(Map.of(resource, change(key, value))).all();
  }

  private static Collection<AlterConfigOp> change(String key, String value) {
    return List.of(new AlterConfigOp(new ConfigEntry(key, value), AlterConfigOp.OpType.SET));
  }

  private Consumer<String, String> member(String group, String protocol) {
    return clients.consumer(Map.of("group.id", group, "group.protocol", protocol));
  }

  private List<String> named(String... stems) {
    return Stream.of(stems).map(stem -> stem + "-" + suffix).toList();
  }

  /** Other runs use the same broker. */
  private Set<String> own(Collection<String> names) {
    return new TreeSet<>(names.stream().filter(name -> name.endsWith(suffix)).toList());
  }

  private static ProducerRecord<String, String> record(String topic) {
    return new ProducerRecord<>(topic, "value");
  }

  private static Map<TopicPartition, OffsetAndMetadata> start(String topic) {
    return Map.of(new TopicPartition(topic, 0), new OffsetAndMetadata(0));
  }

  private static <K, V> Map<K, V> all(List<K> keys, V value) {
    return keys.stream().collect(Collectors.toMap(key -> key, key -> value));
  }

  private static void each(String what, Map<?, ? extends KafkaFuture<?>> results) {
    results.keySet().stream()
        .sorted(Comparator.comparing(Object::toString))
        .forEach(key -> asked(what + " " + key, results.get(key)));
  }

  private static void asked(String what, KafkaFuture<?> result) {
    awaited(what, result::get);
  }

  private static void awaited(String what, Action action) {
    note(
        what,
        () -> {
          action.run();
          return "done";
        });
  }

  private static void note(String what, Callable<Object> operation) {
    Object outcome;
    try {
      outcome = operation.call();
    } catch (Exception failure) {
      Throwable cause = failure;
      while (cause.getCause() != null) {
        cause = cause.getCause();
      }
      outcome = cause.getClass().getSimpleName();
    }
    System.out.println("outcome " + what + ": " + outcome);
  }
}
