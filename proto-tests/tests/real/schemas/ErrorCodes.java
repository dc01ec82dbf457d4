import org.apache.kafka.common.protocol.Errors;

/** Prints each of Kafka's error codes and its name. The schemas do not list them. */
public class ErrorCodes {
    public static void main(String[] arguments) {
        for (Errors error : Errors.values()) {
            System.out.println(error.code() + " " + error.name());
        }
    }
}
