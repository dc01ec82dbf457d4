package weir;

import static java.util.stream.Collectors.toMap;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.consumer.ShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Makes clients that share the properties given on the command line. */
record Clients(Map<String, Object> common) {
  static final short REPLICAS = 3;

  Producer<String, String> producer(Map<String, Object> extra) {
    return new KafkaProducer<>(with(extra), new StringSerializer(), new StringSerializer());
  }

  Consumer<String, String> consumer(Map<String, Object> extra) {
    Map<String, Object> properties = with(extra);
    properties.putIfAbsent("auto.offset.reset", "earliest");
    properties.putIfAbsent("enable.auto.commit", false);
    properties.putIfAbsent("fetch.max.wait.ms", 100);
    return new KafkaConsumer<>(properties, new StringDeserializer(), new StringDeserializer());
  }

  /** A consumer of the whole topic, outside any group. */
  Consumer<String, String> reader(String topic, Map<String, Object> extra) {
    Consumer<String, String> consumer = consumer(extra);
    consumer.assign(Records.partitions(topic));
    return consumer;
  }

  ShareConsumer<String, String> shareConsumer(String group) {
    return new KafkaShareConsumer<>(
        with(Map.of("group.id", group)), new StringDeserializer(), new StringDeserializer());
  }

  Admin admin() {
    return Admin.create(common);
  }

  /** Returns once every leader serves: acks=0 records that arrive sooner are dropped. */
  void createTopic(String topic) throws Exception {
    try (Admin admin = admin()) {
      admin.createTopics(List.of(new NewTopic(topic, Records.PARTITIONS, REPLICAS))).all().get();
      Map<TopicPartition, OffsetSpec> ends =
          Records.partitions(topic).stream().collect(toMap(p -> p, p -> OffsetSpec.latest()));
      Check.eventually(
          topic + " has its leaders",
          () -> admin.listOffsets(ends).all().get().size() == Records.PARTITIONS);
    }
  }

  private Map<String, Object> with(Map<String, Object> extra) {
    Map<String, Object> properties = new HashMap<>(common);
    properties.putAll(extra);
    return properties;
  }
}
