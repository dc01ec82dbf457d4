package weir;

import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.producer.Producer;

/** Writes records in each way that a producer can, and reads them back. */
final class Producing {
  private static final int RECORDS = 1200;

  private Producing() {}

  static void everyAcks(Clients clients, String topic) throws Exception {
    for (String acks : List.of("0", "1", "all")) {
      roundTrip(clients, topic + "-" + acks, Map.of("acks", acks, "enable.idempotence", false));
    }
    roundTrip(clients, topic + "-idempotent", Map.of("enable.idempotence", true));
  }

  static void everyCodec(Clients clients, String topic) throws Exception {
    for (String codec : List.of("gzip", "snappy", "lz4", "zstd")) {
      roundTrip(clients, topic + "-" + codec, Map.of("compression.type", codec));
    }
  }

  static void roundTrip(Clients clients, String topic, Map<String, Object> producerProperties)
      throws Exception {
    clients.createTopic(topic);
    try (Producer<String, String> producer = clients.producer(producerProperties);
        Consumer<String, String> reader = clients.reader(topic, Map.of())) {
      Records.send(producer, topic, 0, RECORDS);
      new Ledger().expect(RECORDS, reader);
    }
  }
}
