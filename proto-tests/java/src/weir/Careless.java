package weir;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.Executors;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Four applications with a fault each, which run until they are killed. Each prints a line when its
 * harm begins. Their topics must exist, and the consumers' must have a backlog.
 */
final class Careless {
  private static final Duration POLL = Duration.ofMillis(100);

  private Careless() {}

  static void runSideBySide(Clients clients, String prefix) throws Exception {
    List<Callable<Void>> applications =
        List.of(
            () -> makeProducerForEveryRecord(clients, prefix + "-churner"),
            () -> commitAfterEveryRecord(clients, prefix + "-committer"),
            () -> workTooLongBetweenPolls(clients, prefix + "-slow"),
            () -> pollOnce(clients, prefix + "-sleeper"));
    var running = new ExecutorCompletionService<Void>(Executors.newCachedThreadPool());
    applications.forEach(running::submit);
    running.take().get();
  }

  private static Void makeProducerForEveryRecord(Clients clients, String topic) throws Exception {
    for (int round = 0; round < 20; round++) {
      try (Producer<String, String> producer = clients.producer(Map.of())) {
        producer.send(new ProducerRecord<>(topic, "x")).get();
      }
      System.out.println("harm producer-*");
    }
    return rest();
  }

  private static Void commitAfterEveryRecord(Clients clients, String name) throws Exception {
    Consumer<String, String> consumer = afterOneRecord(clients, name, Map.of());
    while (true) {
      long next = System.currentTimeMillis() + 20;
      consumer.commitSync();
      Thread.sleep(Math.max(0, next - System.currentTimeMillis()));
      consumer.poll(POLL);
    }
  }

  private static Void workTooLongBetweenPolls(Clients clients, String name) throws Exception {
    Consumer<String, String> consumer =
        afterOneRecord(clients, name, Map.of("max.poll.interval.ms", 6000));
    while (true) {
      Thread.sleep(8000);
      awaitRecord(consumer);
    }
  }

  private static Void pollOnce(Clients clients, String name) throws Exception {
    afterOneRecord(clients, name, Map.of("enable.auto.commit", true));
    return rest();
  }

  private static Void rest() throws InterruptedException {
    Thread.sleep(Long.MAX_VALUE);
    return null;
  }

  private static Consumer<String, String> afterOneRecord(
      Clients clients, String name, Map<String, Object> extra) {
    Map<String, Object> properties = new HashMap<>(extra);
    properties.putAll(Map.of("client.id", name, "group.id", name, "max.poll.records", 1));
    Consumer<String, String> consumer = clients.consumer(properties);
    consumer.subscribe(List.of(name));
    awaitRecord(consumer);
    System.out.println("harm " + name);
    return consumer;
  }

  private static void awaitRecord(Consumer<String, String> consumer) {
    boolean isEmpty = true;
    while (isEmpty) {
      isEmpty = consumer.poll(POLL).isEmpty();
    }
  }
}
