package weir;

import org.apache.kafka.clients.admin.Admin;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.kafka.autoconfigure.KafkaAutoConfiguration;
import org.springframework.kafka.core.KafkaAdmin;

/** Connects with whatever Spring Boot makes of its settings, and prints the brokers. */
@ImportAutoConfiguration(KafkaAutoConfiguration.class)
public final class SpringClient {
  private SpringClient() {}

  /** Takes Spring's own arguments, such as {@code --spring.config.location}. */
  public static void main(String[] args) throws Exception {
    try (var context = SpringApplication.run(SpringClient.class, args);
        var admin = Admin.create(context.getBean(KafkaAdmin.class).getConfigurationProperties())) {
      System.out.println(admin.describeCluster().nodes().get());
    }
  }
}
