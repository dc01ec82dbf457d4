package weir;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * A producer that takes its orders from standard input, and a group of two, all over TLS.
 *
 * <p>Usage: {@code Load BOOTSTRAP CA_FILE TOPIC Idempotent|Transactional}. It checks nothing:
 * tests/faults/load/java.rs gives the orders, and judges what this prints.
 */
public final class Load {
  private Load() {}

  /** Runs until it is killed, or a thread fails. */
  public static void main(String[] args) throws Exception {
    System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "warn");
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, failure) -> {
          failure.printStackTrace();
          Runtime.getRuntime().halt(1);
        });
    Map<String, Object> common =
        Map.of(
            "bootstrap.servers", args[0],
            "security.protocol", "SSL",
            "ssl.truststore.type", "PEM",
            "ssl.truststore.location", args[1],
            "request.timeout.ms", 5000,
            "socket.connection.setup.timeout.ms", 5000,
            "socket.connection.setup.timeout.max.ms", 5000,
            "metadata.max.age.ms", 3000);
    String topic = args[2];
    boolean isTransactional = args[3].equals("Transactional");
    for (int index = 0; index < 2; index++) {
      new Thread(new LoadMember(index, common, topic, isTransactional ? "consumer" : "classic"))
          .start();
    }

    Map<String, Object> properties = new HashMap<>(common);
    if (isTransactional) {
      properties.putAll(Map.of("transactional.id", topic, "transaction.timeout.ms", 120_000));
    }
    Producer<byte[], byte[]> producer =
        new KafkaProducer<>(properties, new ByteArraySerializer(), new ByteArraySerializer());
    if (isTransactional) {
      retry(producer::initTransactions);
    }
    new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
        .lines()
        .forEach(line -> obey(line.split(" ", -1), producer, topic, isTransactional));
  }

  private static void obey(
      String[] words, Producer<byte[], byte[]> producer, String topic, boolean isTransactional) {
    switch (words[0]) {
      case "send" -> {
        byte[] key = ByteBuffer.allocate(Long.BYTES).putLong(Long.parseLong(words[2])).array();
        byte[] value = Base64.getDecoder().decode(words[3]);
        producer.send(
            new ProducerRecord<>(topic, Integer.valueOf(words[1]), key, value),
            (metadata, failure) -> {
              if (failure != null) {
                failure.printStackTrace();
              } else if (!isTransactional) {
                System.out.println("acknowledged " + words[2]);
              }
            });
      }
      case "begin" -> producer.beginTransaction();
      case "commit", "abort" -> System.out.println("outcome " + end(producer, words[0]));
      case "flush" -> {
        producer.flush();
        System.out.println("outcome true");
      }
      default -> throw new IllegalArgumentException("there is no order named " + words[0]);
    }
  }

  /** Returns whether the transaction was committed. */
  private static boolean end(Producer<byte[], byte[]> producer, String how) {
    // Records that are aborted unsent would prove nothing.
    producer.flush();
    if (how.equals("commit")) {
      try {
        retry(producer::commitTransaction);
        return true;
      } catch (KafkaException failure) {
        failure.printStackTrace();
      }
    }
    retry(producer::abortTransaction);
    return false;
  }

  /** A step that timed out may yet succeed, so only the same step may follow it. */
  private static void retry(Runnable step) {
    while (true) {
      try {
        step.run();
        return;
      } catch (TimeoutException late) {
        late.printStackTrace();
      }
    }
  }
}
