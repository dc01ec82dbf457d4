package weir;

import java.time.Duration;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * The application that {@code cargo consumers} measures, with the Java client.
 *
 * <p>Usage: {@code Reader BOOTSTRAP CLIENT_ID TOPIC RECORDS WORK_MILLIS PAUSES RECORDS_A_POLL
 * PARTITION_BYTES MAX_WAIT_MILLIS}
 */
public final class Reader {
  private static final int PARTITIONS = 4;

  private Reader() {}

  /** Prints the time from the first record to the last. */
  public static void main(String[] args) throws InterruptedException {
    Map<String, Object> properties =
        Map.of(
            "bootstrap.servers", args[0],
            "client.id", args[1],
            "auto.offset.reset", "earliest",
            "max.poll.records", args[6],
            "max.partition.fetch.bytes", args[7],
            "fetch.max.wait.ms", args[8]);
    Consumer<byte[], byte[]> consumer =
        new KafkaConsumer<>(properties, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    consumer.assign(
        IntStream.range(0, PARTITIONS).mapToObj(i -> new TopicPartition(args[2], i)).toList());

    long read = 0;
    long started = 0;
    while (read < Long.parseLong(args[3])) {
      ConsumerRecords<byte[], byte[]> records = consumer.poll(Duration.ofSeconds(1));
      if (records.isEmpty()) {
        continue;
      }
      started = read == 0 ? System.nanoTime() : started;
      for (ConsumerRecord<byte[], byte[]> record : records) {
        if (record.offset() != read++) {
          throw new AssertionError("offset " + record.offset() + " is out of order");
        }
      }
      Thread.sleep(Long.parseLong(args[4]));
      if (Boolean.parseBoolean(args[5])) {
        consumer.pause(records.partitions());
      }
    }
    System.out.println("seconds " + (System.nanoTime() - started) / 1e9);
    System.exit(0);
  }
}
