package weir;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.state.Stores;

/** A Kafka Streams job regroups records and counts them, each exactly once. */
final class Streams {
  private static final int KEYS = 10;
  private static final int BATCH = 200;
  private static final int BATCHES = 20;

  private final Map<String, Integer> counts = new HashMap<>();

  private Streams() {}

  /** Prints "counting" once results flow, so that the caller can disturb the rest of the run. */
  static void countExactlyOnce(Clients clients, String topic, String protocol) throws Exception {
    String results = topic + "-counts";
    clients.createTopic(topic);
    clients.createTopic(results);
    try (KafkaStreams job =
            new KafkaStreams(topology(topic, results), settings(clients, topic, protocol));
        Producer<String, String> producer = clients.producer(Map.of());
        Consumer<String, String> reader =
            clients.reader(results, Map.of("isolation.level", "read_committed"))) {
      job.start();
      Streams seen = new Streams();
      Records.send(producer, topic, 0, BATCH);
      seen.expect(BATCH, reader);
      for (int batch = 1; batch < BATCHES; batch++) {
        Records.send(producer, topic, batch * BATCH, (batch + 1) * BATCH);
        if (batch == 2) {
          System.out.println("counting");
        }
        Thread.sleep(100);
      }
      seen.expect(BATCHES * BATCH, reader);

      // A closed job has committed all that it will, so a surplus count would now be visible.
      Check.that(job.close(Duration.ofMinutes(1)), "the job stops");
      Check.eventually(
          "the results are read to their end",
          () -> {
            seen.poll(reader);
            return Ledger.isAtEnd(reader);
          });
      seen.expect(BATCHES * BATCH, reader);
    }
  }

  private static Topology topology(String topic, String results) {
    StreamsBuilder builder = new StreamsBuilder();
    builder
        .<String, String>stream(topic)
        .groupBy((key, value) -> String.valueOf(Integer.parseInt(key) % KEYS))
        .count(Materialized.as(Stores.inMemoryKeyValueStore("counts")))
        .toStream()
        .mapValues(count -> count.toString())
        .to(results);
    return builder.build();
  }

  private static Properties settings(Clients clients, String topic, String protocol) {
    Properties settings = new Properties();
    settings.putAll(clients.common());
    settings.put("application.id", topic);
    settings.put("group.protocol", protocol);
    settings.put("state.dir", System.getProperty("java.io.tmpdir"));
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    settings.put("replication.factor", (int) Clients.REPLICAS);
    // Without a cache every record yields a result, so each key counts 1, 2, 3 and so on.
    settings.put("statestore.cache.max.bytes", 0);
    return settings;
  }

  private void expect(int total, Consumer<String, String> reader) throws Exception {
    Check.eventually(total + " records are counted", () -> poll(reader) >= total);
    for (int key = 0; key < KEYS; key++) {
      Check.equal(counts.get(String.valueOf(key)), total / KEYS, "the count of " + key);
    }
  }

  private int poll(Consumer<String, String> reader) {
    for (ConsumerRecord<String, String> result : reader.poll(Duration.ofMillis(20))) {
      int next = counts.merge(result.key(), 1, Integer::sum);
      Check.equal(result.value(), String.valueOf(next), "the next count of " + result.key());
    }
    return counts.values().stream().mapToInt(Integer::intValue).sum();
  }
}
