package weir;

import java.util.List;
import java.util.concurrent.FutureTask;

/** Keeps records flowing while something changes underneath. */
final class Disruptions {
  private Disruptions() {}

  static void leaderMoves(Clients clients, String topic) throws Exception {
    FutureTask<Void> moves =
        new FutureTask<>(
            () -> {
              Administration.moveLeaders(clients, topic);
              return null;
            });
    try (Flow flow = new Flow(clients, topic)) {
      // Both clients must know the old leaders before they move.
      flow.settle();
      new Thread(moves).start();
      flow.runUntil("the moves have ended", moves::isDone);
      moves.get();
      flow.settle();
    }
  }

  /** Needs a listener whose sessions last a few seconds. */
  static void reauthentication(Clients clients, String topic) throws Exception {
    try (Flow flow = new Flow(clients, topic)) {
      flow.settle();
      flow.runUntil(
          "both clients have renewed a login for each broker",
          () ->
              flow.metric("successful-reauthentication-total").stream()
                  .allMatch(renewals -> renewals >= Clients.REPLICAS));
      flow.settle();
      Check.equal(flow.metric("failed-reauthentication-total"), List.of(0.0, 0.0), "failures");
    }
  }
}
