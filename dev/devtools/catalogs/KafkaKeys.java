import com.fasterxml.jackson.databind.ObjectMapper;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import kafka.server.KafkaConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.server.config.ServerTopicConfigSynonyms;
import org.apache.kafka.storage.internals.log.LogConfig;

/** Prints, as JSON, what the Kafka on the class path knows of its keys. It interprets nothing. */
public class KafkaKeys {
    public static void main(String[] arguments) throws Exception {
        Map<String, ConfigDef.ConfigKey> broker = new TreeMap<>(KafkaConfig.configDef().configKeys());
        broker.putAll(throttles().configKeys());
        Map<String, Object> facts = Map.of(
            "broker", describe(broker),
            "topic", describe(LogConfig.configKeys()),
            "group", describe(groupKeys()),
            "updateModes", updateModes(),
            "topicToBroker", ServerTopicConfigSynonyms.TOPIC_CONFIG_SYNONYMS);
        System.out.write(new ObjectMapper().writeValueAsBytes(facts));
        System.out.flush();
    }

    /** Groups have keys since 4.0. The field that holds them has changed its name. */
    static Map<String, ConfigDef.ConfigKey> groupKeys() throws Exception {
        Class<?> config;
        try {
            config = Class.forName("org.apache.kafka.coordinator.group.GroupConfig");
        } catch (ClassNotFoundException older) {
            return Map.of();
        }
        for (Field field : config.getDeclaredFields()) {
            if (field.getType() == ConfigDef.class && Modifier.isStatic(field.getModifiers())) {
                field.setAccessible(true);
                return ((ConfigDef) field.get(null)).configKeys();
            }
        }
        throw new IllegalStateException("GroupConfig has no static ConfigDef");
    }

    /** The class was renamed in 4.0. */
    static ConfigDef throttles() throws Exception {
        Class<?> quotas;
        try {
            quotas = Class.forName("org.apache.kafka.server.config.QuotaConfig");
        } catch (ClassNotFoundException older) {
            quotas = Class.forName("org.apache.kafka.server.config.QuotaConfigs");
        }
        return (ConfigDef) quotas.getMethod("brokerQuotaConfigs").invoke(null);
    }

    /** The class moved from Scala to Java in 4.3. */
    static Object updateModes() throws Exception {
        try {
            return Class.forName("org.apache.kafka.server.config.DynamicBrokerConfig")
                .getMethod("dynamicConfigUpdateModes").invoke(null);
        } catch (ClassNotFoundException | NoSuchMethodException older) {
            Class<?> scala = Class.forName("kafka.server.DynamicBrokerConfig$");
            return scala.getMethod("dynamicConfigUpdateModes").invoke(scala.getField("MODULE$").get(null));
        }
    }

    static Map<String, Object> describe(Map<String, ConfigDef.ConfigKey> keys) throws Exception {
        Map<String, Object> described = new TreeMap<>();
        for (ConfigDef.ConfigKey key : keys.values()) {
            Map<String, Object> facts = new TreeMap<>();
            facts.put("type", key.type.name());
            facts.put("default", key.hasDefault() ? plain(key.defaultValue) : null);
            facts.put("validator", plain(key.validator));
            facts.put("internal", key.internalConfig);
            facts.put("documentation", key.documentation == null ? "" : key.documentation);
            described.put(key.name, facts);
        }
        return described;
    }

    static Object plain(Object value) throws Exception {
        if (value instanceof Class<?> type) {
            return type.getName();
        }
        if (value instanceof Collection<?> items) {
            List<Object> list = new ArrayList<>();
            for (Object item : items) {
                list.add(plain(item));
            }
            return list;
        }
        if (value instanceof ConfigDef.Validator validator) {
            return fieldsOf(validator);
        }
        boolean simple = value == null || value instanceof Number || value instanceof Boolean;
        return simple ? value : value.toString();
    }

    /** A validator keeps its bounds and choices in private fields. */
    static Map<String, Object> fieldsOf(ConfigDef.Validator validator) throws Exception {
        Map<String, Object> fields = new TreeMap<>();
        for (Field field : validator.getClass().getDeclaredFields()) {
            if (!Modifier.isStatic(field.getModifiers())) {
                field.setAccessible(true);
                fields.put(field.getName(), plain(field.get(validator)));
            }
        }
        fields.put("class", validator.getClass().getName());
        fields.put("text", validator.toString());
        return fields;
    }
}
