package weir;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/**
 * Runs one scenario with Apache Kafka's Java client, and exits with 0 only if it held.
 *
 * <p>Usage: {@code Scenarios SCENARIO TOPIC bootstrap.servers=HOST:PORT [PROPERTY=VALUE]...}
 */
public final class Scenarios {
  private Scenarios() {}

  /** Exits explicitly, because a failed scenario can leave client threads running. */
  public static void main(String[] args) {
    Map<String, Object> properties = new HashMap<>();
    for (String property : Arrays.copyOfRange(args, 2, args.length)) {
      String[] keyAndValue = property.split("=", 2);
      properties.put(keyAndValue[0], keyAndValue[1]);
    }
    try {
      run(args[0], new Clients(properties), args[1]);
    } catch (Exception | AssertionError failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private static void run(String scenario, Clients clients, String topic) throws Exception {
    switch (scenario) {
      case "round-trip" -> Producing.roundTrip(clients, topic, Map.of());
      case "acks" -> Producing.everyAcks(clients, topic);
      case "codecs" -> Producing.everyCodec(clients, topic);
      case "transactions" -> Transactions.commitAndAbort(clients, topic);
      case "classic-group" -> Groups.rebalance(clients, topic, "classic");
      case "consumer-group" -> Groups.rebalance(clients, topic, "consumer");
      case "share-group" -> ShareGroups.consume(clients, topic);
      case "classic-streams" -> Streams.countExactlyOnce(clients, topic, "classic");
      case "streams-group" -> Streams.countExactlyOnce(clients, topic, "streams");
      case "administration" -> Administration.topicLifecycle(clients, topic);
      case "reauthentication" -> Disruptions.reauthentication(clients, topic);
      case "leader-moves" -> Disruptions.leaderMoves(clients, topic);
      case "move-leaders" -> Administration.moveLeaders(clients, topic);
      case "read-only" -> ReadOnly.lookButDoNotTouch(clients, topic);
      case "rehearse-producer" -> Rehearsal.produce(clients, topic);
      case "rehearse-consumer" -> Rehearsal.consume(clients, topic);
      case "access" -> Access.tryEverything(clients, topic);
      case "careless" -> Careless.runSideBySide(clients, topic);
      default -> throw new IllegalArgumentException("there is no scenario named " + scenario);
    }
  }
}
