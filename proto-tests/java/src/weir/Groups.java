package weir;

import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.Producer;

/** A second member joins a group and carries on from the first member's commits. */
final class Groups {
  private static final int BATCH = 600;

  private Groups() {}

  static void rebalance(Clients clients, String topic, String protocol) throws Exception {
    clients.createTopic(topic);
    // The newer protocol takes its heartbeat interval from the broker and refuses the setting.
    Map<String, Object> member =
        protocol.equals("classic")
            ? Map.of("group.id", topic, "group.protocol", protocol, "heartbeat.interval.ms", 200)
            : Map.of("group.id", topic, "group.protocol", protocol);
    try (Producer<String, String> producer = clients.producer(Map.of());
        Consumer<String, String> first = clients.consumer(member);
        Consumer<String, String> second = clients.consumer(member);
        Admin admin = clients.admin()) {
      Ledger ledger = new Ledger();
      Records.send(producer, topic, 0, BATCH);
      first.subscribe(List.of(topic));
      ledger.expect(BATCH, first);
      first.commitSync();

      List<Consumer<String, String>> members = List.of(first, second);
      second.subscribe(List.of(topic));
      Check.eventually(
          "each member has half of the partitions",
          () -> {
            members.forEach(ledger::poll);
            return members.stream().allMatch(m -> m.assignment().size() == Records.PARTITIONS / 2);
          });

      Records.send(producer, topic, BATCH, 2 * BATCH);
      ledger.expect(2 * BATCH, members);
      members.forEach(Consumer::commitSync);

      long committed =
          admin.listConsumerGroupOffsets(topic).partitionsToOffsetAndMetadata().get().values()
              .stream()
              .mapToLong(OffsetAndMetadata::offset)
              .sum();
      Check.equal(committed, 2L * BATCH, "the sum of committed offsets");
    }
  }
}
