package weir;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.common.errors.RetriableException;

/** Assertions that need no test framework. */
final class Check {
  /** Only a broken run waits this long. */
  private static final Duration PATIENCE = Duration.ofSeconds(90);

  private Check() {}

  static void that(boolean holds, String claim) {
    if (!holds) {
      throw new AssertionError("not true: " + claim);
    }
  }

  static void equal(Object actual, Object expected, String what) {
    if (!Objects.equals(actual, expected)) {
      throw new AssertionError(what + " is " + actual + ", expected " + expected);
    }
  }

  /** Brokers learn of a change one by one, so an admin call's retriable error means "not yet". */
  static void eventually(String claim, Callable<Boolean> holds) throws Exception {
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    Throwable lastError = null;
    while (System.nanoTime() - deadline < 0) {
      try {
        if (holds.call()) {
          return;
        }
      } catch (ExecutionException error) {
        if (!(error.getCause() instanceof RetriableException)) {
          throw error;
        }
        lastError = error.getCause();
      }
      Thread.sleep(10);
    }
    throw new AssertionError("never became true: " + claim, lastError);
  }
}
