// Prints the events of a task topic: java Consumer BROKERS TOPIC
//
// It needs the libraries in pom.xml, and the output of `flatc --java schemas/event.fbs`.
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import waybill.schema.Event;
import waybill.schema.EventType;
import waybill.schema.Status;

public class Consumer {
  public static void main(String[] arguments) {
    String topic = arguments[1];
    Map<String, Object> settings = Map.of(
        "bootstrap.servers", arguments[0], "group.id", topic + ".example-java", "auto.offset.reset", "earliest");
    // Delivery is at least once. Store this in the same transaction as the effects of each event.
    var lastSeq = new HashMap<String, Long>();
    try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new ByteArrayDeserializer())) {
      consumer.subscribe(List.of(topic));
      while (true) {
        for (var record : consumer.poll(Duration.ofSeconds(1))) {
          Event event = Event.getRootAsEvent(ByteBuffer.wrap(record.value()));
          if (event.seq() <= lastSeq.getOrDefault(event.task(), 0L)) continue;
          lastSeq.put(event.task(), event.seq());
          System.out.printf(
              "%s/%d %s %s%n", event.task(), event.seq(), EventType.name(event.type()), Status.name(event.status()));
        }
      }
    }
  }
}
