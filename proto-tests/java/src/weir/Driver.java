package weir;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Node;

/**
 * Does one step of the compatibility scenario, using only what Kafka 3.9's client also has.
 *
 * <p>Usage: {@code Driver STEP BOOTSTRAP TOPIC}. The steps are in src/clients/driver.rs.
 */
public final class Driver {
  private Driver() {}

  /** Ends when the step does, because the clients' threads are daemons. */
  public static void main(String[] args) throws Exception {
    Clients clients = new Clients(Map.of("bootstrap.servers", args[1]));
    String step = args[0];
    String topic = args[2];
    switch (step) {
      case "create" -> clients.createTopic(topic);
      case "brokers" -> {
        for (Node broker : clients.admin().describeCluster().nodes().get()) {
          System.out.println(broker.host() + ":" + broker.port());
        }
      }
      case "produce" -> send(clients.producer(Map.of()), topic);
      case "commit", "abort" -> transact(clients, topic, step);
      case "consume" -> consume(clients, topic);
      case "delete" -> clients.admin().deleteTopics(List.of(topic)).all().get();
      default -> throw new IllegalArgumentException("there is no step named " + step);
    }
  }

  private static void send(Producer<String, String> producer, String topic) throws Exception {
    var results =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
            .lines()
            .map(line -> line.split(" "))
            .map(words -> producer.send(new ProducerRecord<>(topic, words[0], words[1])))
            .toList();
    for (Future<?> result : results) {
      result.get();
    }
  }

  private static void transact(Clients clients, String topic, String step) throws Exception {
    var producer = clients.producer(Map.of("transactional.id", topic + "-" + step));
    producer.initTransactions();
    producer.beginTransaction();
    send(producer, topic);
    if (step.equals("commit")) {
      producer.commitTransaction();
    } else {
      producer.abortTransaction();
    }
  }

  private static void consume(Clients clients, String topic) {
    Consumer<String, String> member =
        clients.consumer(
            Map.of(
                "group.id", topic,
                "isolation.level", "read_committed",
                "heartbeat.interval.ms", 200,
                "enable.auto.commit", true,
                "auto.commit.interval.ms", 200));
    member.subscribe(List.of(topic));
    while (true) {
      for (ConsumerRecord<String, String> record : member.poll(Duration.ofSeconds(1))) {
        System.out.println(record.partition() + " " + record.key() + " " + record.value());
      }
    }
  }
}
