package weir;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;

/** Numbered records. A record's number decides its partition and every byte of it. */
final class Records {
  static final int PARTITIONS = 6;

  private Records() {}

  static List<TopicPartition> partitions(String topic) {
    return IntStream.range(0, PARTITIONS).mapToObj(p -> new TopicPartition(topic, p)).toList();
  }

  static ProducerRecord<String, String> numbered(String topic, int number) {
    return new ProducerRecord<>(topic, number % PARTITIONS, String.valueOf(number), value(number));
  }

  /** Mostly small, and now and then too large for one read, so that the proxy has to stream. */
  static String value(int number) {
    int repeats = number % 199 == 100 ? 50_000 : number % 150;
    return (number + ",").repeat(repeats);
  }

  /** Sends the records from {@code first} up to {@code end}, and waits for every result. */
  static void send(Producer<String, String> producer, String topic, int first, int end)
      throws ExecutionException, InterruptedException {
    List<Future<RecordMetadata>> results = new ArrayList<>();
    for (int number = first; number < end; number++) {
      results.add(producer.send(numbered(topic, number)));
    }
    for (Future<RecordMetadata> result : results) {
      result.get();
    }
  }
}
