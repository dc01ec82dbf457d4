package weir;

import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;

/** A small application to meet faults with. It prints what befalls it, a line for each thing. */
final class Rehearsal {
  private static final int RECORDS = 6;
  private static final long PAUSE_MILLIS = 500;

  private Rehearsal() {}

  /** Sends records one at a time, and prints for each the time since the one before. */
  static void produce(Clients clients, String topic) throws InterruptedException {
    long last = System.nanoTime();
    try (Producer<String, String> producer = clients.producer(Map.of())) {
      for (int number = 0; number < RECORDS; number++) {
        try {
          producer.send(new ProducerRecord<>(topic, 0, null, String.valueOf(number))).get();
        } catch (ExecutionException failure) {
          System.out.println("failed " + number + " " + failure.getCause().getClass().getName());
        }
        long now = System.nanoTime();
        System.out.println("took " + Duration.ofNanos(now - last).toMillis());
        last = now;
        Thread.sleep(PAUSE_MILLIS);
      }
      producer.metrics().forEach((name, metric) -> {
        if (name.name().equals("produce-throttle-time-max")) {
          System.out.println("throttled " + ((Double) metric.metricValue()).longValue());
        }
      });
    }
  }

  /**
   * Commits after each batch, and runs the shell command in MIDWAY after its first record. It ends
   * once it has lost its partitions and committed every record.
   */
  static void consume(Clients clients, String topic) throws Exception {
    String midway = System.getenv("MIDWAY");
    try (Consumer<String, String> member = clients.consumer(Map.of("group.id", topic))) {
      Announcer announcer = new Announcer();
      member.subscribe(List.of(topic), announcer);
      boolean isDone = false;
      while (!(isDone && announcer.hasLost)) {
        ConsumerRecords<String, String> batch = member.poll(Duration.ofMillis(100));
        for (ConsumerRecord<String, String> record : batch) {
          System.out.println("processed " + record.value());
          if (midway != null) {
            int code = new ProcessBuilder("sh", "-c", midway).inheritIO().start().waitFor();
            Check.equal(code, 0, "the exit code of MIDWAY");
            midway = null;
          }
        }
        try {
          if (!batch.isEmpty()) {
            member.commitSync(batch.nextOffsets());
            isDone = batch.nextOffsets().get(new TopicPartition(topic, 0)).offset() == RECORDS;
          }
        } catch (KafkaException failure) {
          System.out.println("uncommitted " + failure.getClass().getName());
        }
      }
    }
  }

  private static final class Announcer implements ConsumerRebalanceListener {
    private boolean hasLost;

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {}

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {}

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
      System.out.println("lost " + partitions.size());
      hasLost = true;
    }
  }
}
