package weir;

import java.time.Duration;
import java.time.Instant;
import java.util.Base64;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A member of {@link Load}'s group, which prints what it is assigned, reads and commits. */
final class LoadMember implements Runnable, ConsumerRebalanceListener {
  private static final Duration BETWEEN_COMMITS = Duration.ofMillis(500);

  /** The second member stays this long after its first record, leaves, and joins again. */
  private static final Duration STAY = Duration.ofSeconds(2);

  private final int index;
  private final String topic;
  private final Consumer<byte[], byte[]> consumer;
  private final Map<TopicPartition, OffsetAndMetadata> uncommitted = new HashMap<>();

  LoadMember(int index, Map<String, Object> common, String topic, String protocol) {
    this.index = index;
    this.topic = topic;
    Map<String, Object> properties = new HashMap<>(common);
    properties.putAll(
        Map.of(
            "group.id", topic,
            "group.protocol", protocol,
            "enable.auto.commit", false,
            "auto.offset.reset", "earliest",
            "isolation.level", "read_committed",
            "fetch.max.wait.ms", 100,
            "max.poll.interval.ms", 10_000));
    if (protocol.equals("classic")) {
      properties.putAll(Map.of("session.timeout.ms", 6000, "heartbeat.interval.ms", 200));
    }
    consumer =
        new KafkaConsumer<>(properties, new ByteArrayDeserializer(), new ByteArrayDeserializer());
  }

  @Override
  public void run() {
    while (true) {
      consumer.subscribe(List.of(topic), this);
      Instant leaveAt = Instant.MAX;
      Instant commitAt = Instant.now();
      while (Instant.now().isBefore(leaveAt)) {
        if (poll() && index > 0 && leaveAt.equals(Instant.MAX)) {
          leaveAt = Instant.now().plus(STAY);
        }
        if (Instant.now().isAfter(commitAt)) {
          commit();
          commitAt = Instant.now().plus(BETWEEN_COMMITS);
        }
      }
      consumer.unsubscribe();
    }
  }

  private boolean poll() {
    var records = consumer.poll(Duration.ofMillis(100));
    Base64.Encoder base64 = Base64.getEncoder();
    for (ConsumerRecord<byte[], byte[]> each : records) {
      String contents =
          base64.encodeToString(each.key()) + " " + base64.encodeToString(each.value());
      System.out.println(
          "read " + index + " " + each.partition() + " " + each.offset() + " " + contents);
      uncommitted.put(
          new TopicPartition(topic, each.partition()), new OffsetAndMetadata(each.offset() + 1));
    }
    System.out.println("polled");
    return !records.isEmpty();
  }

  private void commit() {
    Map<TopicPartition, OffsetAndMetadata> offsets = Map.copyOf(uncommitted);
    uncommitted.clear();
    try {
      consumer.commitSync(offsets, Duration.ofSeconds(5));
      offsets.forEach(
          (each, next) ->
              System.out.println("committed " + each.partition() + " " + next.offset()));
    } catch (KafkaException failure) {
      System.err.println("not committed: " + failure);
    }
  }

  @Override
  public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
    partitions.forEach(each -> System.out.println("assigned " + index + " " + each.partition()));
  }

  @Override
  public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
    uncommitted.clear();
  }
}
