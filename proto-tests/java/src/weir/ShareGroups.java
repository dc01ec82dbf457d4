package weir;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.consumer.ShareConsumer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.config.ConfigResource;

/** A share group's only member reads and acknowledges every record. */
final class ShareGroups {
  private static final int RECORDS = 1200;

  private ShareGroups() {}

  static void consume(Clients clients, String topic) throws Exception {
    startFromEarliest(clients, topic);
    clients.createTopic(topic);
    try (Producer<String, String> producer = clients.producer(Map.of());
        ShareConsumer<String, String> member = clients.shareConsumer(topic)) {
      Records.send(producer, topic, 0, RECORDS);
      member.subscribe(List.of(topic));
      Ledger ledger = new Ledger();
      Check.eventually(
          RECORDS + " records are read",
          () -> {
            member.poll(Duration.ofMillis(20)).forEach(ledger::accept);
            member
                .commitSync()
                .forEach((p, error) -> Check.equal(error, Optional.empty(), "the error of " + p));
            return ledger.count() >= RECORDS;
          });
      Check.equal(ledger.count(), RECORDS, "the number of records");
    }
  }

  private static void startFromEarliest(Clients clients, String group) throws Exception {
    ConfigResource resource = new ConfigResource(ConfigResource.Type.GROUP, group);
    ConfigEntry earliest = new ConfigEntry("share.auto.offset.reset", "earliest");
    AlterConfigOp change = new AlterConfigOp(earliest, AlterConfigOp.OpType.SET);
    try (Admin admin = clients.admin()) {
      admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
    }
  }
}
