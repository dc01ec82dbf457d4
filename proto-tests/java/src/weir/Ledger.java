package weir;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** Checks that numbered records arrive once each, intact and in order. */
final class Ledger {
  private static final Duration POLL = Duration.ofMillis(20);

  private final int[] nextByPartition = IntStream.range(0, Records.PARTITIONS).toArray();
  private int count;

  /** Reads to the end of the consumer's partitions, which must hold exactly this many records. */
  void expect(int total, Consumer<String, String> consumer) throws Exception {
    expect(total, List.of(consumer));
  }

  void expect(int total, List<Consumer<String, String>> consumers) throws Exception {
    Check.eventually(
        total + " records are read",
        () -> {
          consumers.forEach(this::poll);
          return count >= total && consumers.stream().allMatch(Ledger::isAtEnd);
        });
    Check.equal(count, total, "the number of records");
  }

  void poll(Consumer<String, String> consumer) {
    consumer.poll(POLL).forEach(this::accept);
  }

  int count() {
    return count;
  }

  void accept(ConsumerRecord<String, String> record) {
    int number = nextByPartition[record.partition()];
    String place = record.topic() + "-" + record.partition() + " offset " + record.offset();
    Check.equal(record.key(), String.valueOf(number), "the key at " + place);
    Check.that(Records.value(number).equals(record.value()), "the value is intact at " + place);
    nextByPartition[record.partition()] += Records.PARTITIONS;
    count++;
  }

  static boolean isAtEnd(Consumer<String, String> consumer) {
    Map<TopicPartition, Long> ends = consumer.endOffsets(consumer.assignment());
    return ends.keySet().stream().allMatch(p -> consumer.position(p) >= ends.get(p));
  }
}
