import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * An application with Kafka's own clients: FILE TOPIC GROUP TRANSACTIONAL_ID PROTOCOL...
 *
 * It tries each kind of client once. Then it sends, reads and commits one message after another, prints the
 * login after each, and makes new clients whenever the file changes. Any failed request ends it.
 */
public class KafkaClients {
    static String settings, topic, group;
    static int sent;

    public static void main(String[] arguments) throws Exception {
        Path file = Path.of(arguments[0]);
        settings = Files.readString(file);
        topic = arguments[1];
        group = arguments[2];
        for (String protocol : List.of(arguments).subList(4, arguments.length)) {
            try (var plain = producer("enable.idempotence", "false");
                    var idempotent = producer("enable.idempotence", "true");
                    var transactional = producer("transactional.id", arguments[3]);
                    var consumer = consumer(protocol)) {
                await(consumer, send(plain));
                await(consumer, send(idempotent));
                transactional.initTransactions();
                transactional.beginTransaction();
                String value = send(transactional);
                transactional.sendOffsetsToTransaction(consumer.committed(consumer.assignment()), consumer.groupMetadata());
                transactional.commitTransaction();
                await(consumer, value);
            }
            System.out.println("works " + protocol);
        }
        while (true) {
            settings = Files.readString(file);
            String login = settings.replaceAll("(?s).*username=\"([^\"]*)\".*", "$1");
            try (var producer = producer("acks", "all"); var consumer = consumer("classic")) {
                while (settings.equals(Files.readString(file))) {
                    await(consumer, send(producer));
                    System.out.println("as " + login);
                    Thread.sleep(20); // the rate of the traffic
                }
            }
        }
    }

    static String send(KafkaProducer<String, String> producer) throws Exception {
        String value = "message " + sent++;
        producer.send(new ProducerRecord<>(topic, value)).get();
        return value;
    }

    static void await(KafkaConsumer<String, String> consumer, String value) {
        while (true) {
            for (var record : consumer.poll(Duration.ofSeconds(1))) {
                if (!record.value().equals(value)) throw new AssertionError(record.value() + ", not " + value);
                consumer.commitSync();
                return;
            }
        }
    }

    static KafkaProducer<String, String> producer(String key, String value) throws Exception {
        return new KafkaProducer<>(with(key, value), new StringSerializer(), new StringSerializer());
    }

    static KafkaConsumer<String, String> consumer(String protocol) throws Exception {
        Properties properties = with(
                "group.id", group, "group.protocol", protocol, "auto.offset.reset", "earliest",
                "enable.auto.commit", "false", "isolation.level", "read_committed", "fetch.max.wait.ms", "20");
        var consumer = new KafkaConsumer<>(properties, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topic));
        return consumer;
    }

    static Properties with(String... pairs) throws Exception {
        Properties properties = new Properties();
        properties.load(new StringReader(settings));
        for (int at = 0; at < pairs.length; at += 2) properties.put(pairs[at], pairs[at + 1]);
        return properties;
    }
}
