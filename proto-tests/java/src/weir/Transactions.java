package weir;

import static java.util.stream.Collectors.toMap;

import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;

/** A committed reader sees committed records and offsets, and nothing aborted. */
final class Transactions {
  private static final int BATCH = 300;

  private Transactions() {}

  static void commitAndAbort(Clients clients, String topic) throws Exception {
    clients.createTopic(topic);
    Map<String, Object> committedOnly =
        Map.of("isolation.level", "read_committed", "group.id", topic);
    try (Producer<String, String> producer = clients.producer(Map.of("transactional.id", topic));
        Consumer<String, String> reader = clients.reader(topic, committedOnly)) {
      producer.initTransactions();

      producer.beginTransaction();
      Records.send(producer, topic, 0, BATCH);
      producer.commitTransaction();
      Ledger ledger = new Ledger();
      ledger.expect(BATCH, reader);

      producer.beginTransaction();
      for (int partition = 0; partition < Records.PARTITIONS; partition++) {
        producer.send(new ProducerRecord<>(topic, partition, "aborted", "aborted")).get();
      }
      producer.abortTransaction();

      Map<TopicPartition, OffsetAndMetadata> offsets =
          reader.assignment().stream()
              .collect(toMap(p -> p, p -> new OffsetAndMetadata(reader.position(p))));
      producer.beginTransaction();
      Records.send(producer, topic, BATCH, 2 * BATCH);
      producer.sendOffsetsToTransaction(offsets, reader.groupMetadata());
      producer.commitTransaction();

      ledger.expect(2 * BATCH, reader);
      Check.equal(reader.committed(offsets.keySet()), offsets, "the transaction's offsets");
    }
  }
}
