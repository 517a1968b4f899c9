import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.Map;
import java.util.TreeMap;
import org.apache.kafka.server.common.FeatureVersion;
import org.apache.kafka.server.common.MetadataVersion;

/** Prints, as JSON, the feature levels that the Kafka on the class path offers for production. */
public class KafkaFeatures {
    public static void main(String[] arguments) throws Exception {
        Map<String, Object> features = new TreeMap<>(Map.of(MetadataVersion.FEATURE_NAME, metadataLevels()));
        Class<?> type = featureType();
        for (Object feature : (Iterable<?>) type.getField("PRODUCTION_FEATURES").get(null)) {
            short highest = (Short) type.getMethod("latestProduction").invoke(feature);
            Map<Short, Object> levels = new TreeMap<>();
            for (FeatureVersion level : (FeatureVersion[]) type.getMethod("featureVersions").invoke(feature)) {
                if (level.featureLevel() <= highest) {
                    levels.put(level.featureLevel(), Map.of("needs", level.dependencies()));
                }
            }
            features.put((String) type.getMethod("featureName").invoke(feature), levels);
        }
        System.out.write(new ObjectMapper().writeValueAsBytes(features));
        System.out.flush();
    }

    static Map<Short, Object> metadataLevels() {
        Map<Short, Object> levels = new TreeMap<>();
        for (MetadataVersion level : MetadataVersion.VERSIONS) {
            if (level.isProduction() && level.featureLevel() > 0) {
                levels.put(
                    level.featureLevel(), Map.of("name", level.version(), "changesFormat", level.didMetadataChange()));
            }
        }
        return levels;
    }

    /** The class was renamed in 4.0. */
    static Class<?> featureType() throws Exception {
        try {
            return Class.forName("org.apache.kafka.server.common.Feature");
        } catch (ClassNotFoundException older) {
            return Class.forName("org.apache.kafka.server.common.Features");
        }
    }
}
