package weir;

import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.producer.Producer;

/** A producer and a consumer that keep a new topic busy, checking each record. */
final class Flow implements AutoCloseable {
  private static final int BURST = 30;

  private final String topic;
  private final Producer<String, String> producer;
  private final Consumer<String, String> reader;
  private final Ledger ledger = new Ledger();
  private int sent;

  Flow(Clients clients, String topic) throws Exception {
    clients.createTopic(topic);
    this.topic = topic;
    // Small batches make each burst several pipelined requests to a broker.
    producer = clients.producer(Map.of("batch.size", 512));
    reader = clients.reader(topic, Map.of());
  }

  void runUntil(String claim, BooleanSupplier done) throws Exception {
    Check.eventually(
        claim,
        () -> {
          sendBurst();
          ledger.poll(reader);
          return done.getAsBoolean();
        });
  }

  /** Writes to every partition, then reads all that was ever sent. */
  void settle() throws Exception {
    sendBurst();
    ledger.expect(sent, reader);
  }

  /** The producer's value, then the consumer's. */
  List<Double> metric(String name) {
    return Stream.of(producer.metrics(), reader.metrics())
        .map(all -> all.values().stream().filter(m -> m.metricName().name().equals(name)))
        .map(named -> (Double) named.findFirst().orElseThrow().metricValue())
        .toList();
  }

  private void sendBurst() throws Exception {
    Records.send(producer, topic, sent, sent + BURST);
    sent += BURST;
  }

  @Override
  public void close() {
    producer.close();
    reader.close();
  }
}
