import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Rejects a topic that sets any {@code segment.*} value, as some hosted Kafka services do. */
public final class NoSegmentSettingsPolicy implements CreateTopicPolicy {
  @Override
  public void validate(RequestMetadata request) {
    if (request.topic().startsWith("__")) return;
    for (String name : request.configs().keySet()) {
      if (name.startsWith("segment.")) throw new PolicyViolationException(name + " is not allowed");
    }
  }

  @Override
  public void configure(Map<String, ?> settings) {}

  @Override
  public void close() {}
}
