package weir;

import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.errors.TopicAuthorizationException;
import org.apache.kafka.common.errors.TransactionalIdAuthorizationException;
import org.apache.kafka.common.errors.UnsupportedVersionException;

/** What a client meets behind {@code --read-only}, at a topic that already has records. */
final class ReadOnly {
  private static final int RECORDS = 600;

  private ReadOnly() {}

  static void lookButDoNotTouch(Clients clients, String topic) throws Exception {
    try (Consumer<String, String> member = clients.consumer(Map.of("group.id", topic));
        Admin admin = clients.admin()) {
      member.subscribe(List.of(topic));
      new Ledger().expect(RECORDS, member);
      member.commitSync();
      var group = admin.describeConsumerGroups(List.of(topic)).all().get().get(topic);
      Check.equal(group.members().size(), 1, "the number of members");
      refused(UnsupportedVersionException.class, admin.deleteTopics(List.of(topic)).all()::get);
    }
    try (Producer<String, String> producer = clients.producer(Map.of())) {
      refused(TopicAuthorizationException.class, producer.send(Records.numbered(topic, 0))::get);
    }
    try (Producer<String, String> producer = clients.producer(Map.of("transactional.id", topic))) {
      refused(
          TransactionalIdAuthorizationException.class,
          () -> {
            producer.initTransactions();
            return null;
          });
    }
  }

  private static void refused(Class<? extends Exception> expected, Callable<?> attempt) {
    try {
      attempt.call();
    } catch (Exception failure) {
      if (expected.isInstance(failure) || expected.isInstance(failure.getCause())) {
        return;
      }
      throw new AssertionError("expected " + expected.getSimpleName(), failure);
    }
    throw new AssertionError("it was allowed, where " + expected.getSimpleName() + " was due");
  }
}
