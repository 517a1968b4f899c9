import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import kafka.server.KafkaConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.types.Password;
import org.apache.kafka.storage.internals.log.LogConfig;

/** Answers each line of JSON, {"kind": ..., "file": base64}, with what Kafka makes of that file. */
public class Oracle {
    public static void main(String[] arguments) throws Exception {
        PrintStream answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err); // Kafka logs to stdout
        ObjectMapper json = new ObjectMapper();
        BufferedReader questions = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = questions.readLine()) != null; ) {
            JsonNode question = json.readTree(line);
            Map<String, Object> answer;
            try {
                answer = answer(question.get("kind").asText(), question.get("file").binaryValue());
            } catch (Exception refusal) {
                answer = Map.of("refusal", refusal.toString());
            }
            answers.write(json.writeValueAsBytes(answer));
            answers.println();
        }
    }

    static Map<String, Object> answer(String kind, byte[] bytes) throws Exception {
        Properties file = new Properties();
        file.load(new ByteArrayInputStream(bytes));
        return switch (kind) {
            case "broker" -> broker(file);
            case "topic" -> topic(file);
            default -> Map.of("file", file);
        };
    }

    static Map<String, Object> broker(Properties file) {
        KafkaConfig config = KafkaConfig.fromProps(file, false);
        // The log manager makes this check a moment later in a broker's start.
        LogConfig.validateBrokerLogConfigValues(
            config.extractLogConfigMap(), config.remoteLogManagerConfig().isRemoteStorageSystemEnabled());
        return Map.of(
            "file", file,
            "values", described(config.values()),
            "topic_defaults", described(config.extractLogConfigMap()));
    }

    static Map<String, Object> topic(Properties file) throws Exception {
        // Brokers that keep everything, and have tiered storage, object to nothing of their own accord.
        Map<String, Object> inherited = new HashMap<>(Map.of("retention.ms", -1L));
        // By reflection, since the type of the second parameter differs between versions.
        for (var method : LogConfig.class.getMethods()) {
            if (method.getName().equals("validate") && method.getParameterCount() >= 4) {
                // Kafka 3 also asks whether the cluster is on ZooKeeper.
                Object[] arguments = {Map.of(), file, inherited, true, false};
                try {
                    method.invoke(null, Arrays.copyOf(arguments, method.getParameterCount()));
                } catch (java.lang.reflect.InvocationTargetException refusal) {
                    throw (Exception) refusal.getCause();
                }
                return Map.of("file", file, "values", described(new LogConfig(file).values()));
            }
        }
        throw new NoSuchMethodError("LogConfig.validate");
    }

    /** Each value printed from its parsed form, as DescribeConfigs does. */
    static Map<String, String> described(Map<String, ?> values) {
        Map<String, ConfigDef.ConfigKey> broker = KafkaConfig.configDef().configKeys();
        Map<String, String> texts = new TreeMap<>();
        values.forEach((name, value) -> {
            ConfigDef.ConfigKey key = broker.getOrDefault(name, LogConfig.configKeys().get(name));
            texts.put(name, value instanceof Password password
                ? password.value() : ConfigDef.convertToString(value, key.type));
        });
        return texts;
    }
}
