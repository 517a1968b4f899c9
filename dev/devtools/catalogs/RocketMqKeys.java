import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;

import com.alibaba.fastjson2.JSON;

/** Prints, as JSON, the keys that a properties file can set in each of the named classes. */
public class RocketMqKeys {
    public static void main(String[] classes) throws Exception {
        Map<String, Object> facts = new TreeMap<>();
        for (String name : classes) {
            facts.put(name, keys(Class.forName(name).getConstructor().newInstance()));
        }
        System.out.println(JSON.toJSONString(facts));
        System.exit(0);
    }

    /** A file reaches a setter by its name, while a broker reports its fields by theirs. */
    static Map<String, Object> keys(Object config) throws Exception {
        Map<String, Object> keys = new TreeMap<>();
        for (Method setter : config.getClass().getMethods()) {
            String name = setter.getName();
            if (!name.startsWith("set") || setter.getParameterCount() != 1 || !isRead(setter.getParameterTypes()[0])) {
                continue;
            }
            Map<String, Object> key = new TreeMap<>();
            key.put("type", setter.getParameterTypes()[0].getSimpleName().toLowerCase());
            Field field = fieldBehind(setter);
            if (field != null) {
                Object value = field.get(config);
                key.put("default", value == null ? null : value.toString());
                if (field.getType().isEnum()) {
                    key.put("choices", Arrays.stream(field.getType().getEnumConstants()).map(Object::toString).toList());
                }
            }
            // An enum may have a second setter, for its number.
            keys.merge(Character.toLowerCase(name.charAt(3)) + name.substring(4), key,
                (one, other) -> key.get("type").equals("string") ? other : one);
        }
        return keys;
    }

    static boolean isRead(Class<?> type) {
        return type.getSimpleName().matches("int|Integer|long|Long|double|Double|float|Float|boolean|Boolean|String");
    }

    /** The field of the setter's name or, failing that, the only one that a call changes. */
    static Field fieldBehind(Method setter) throws Exception {
        Class<?> owner = setter.getDeclaringClass();
        var fields = Arrays.stream(owner.getDeclaredFields()).filter(field -> !Modifier.isStatic(field.getModifiers())).toList();
        fields.forEach(field -> field.setAccessible(true));
        for (Field field : fields) {
            if (field.getName().equalsIgnoreCase(setter.getName().substring(3))) {
                return field;
            }
        }
        Object config = owner.getConstructor().newInstance();
        for (Object probe : probes(setter.getParameterTypes()[0].getSimpleName().toLowerCase())) {
            Map<String, String> before = new TreeMap<>();
            for (Field field : fields) {
                before.put(field.getName(), String.valueOf(field.get(config)));
            }
            setter.invoke(config, probe);
            for (Field field : fields) {
                if (!before.get(field.getName()).equals(String.valueOf(field.get(config)))) {
                    return field;
                }
            }
        }
        return null;
    }

    static Object[] probes(String type) {
        return switch (type) {
            case "boolean" -> new Object[] {true, false};
            case "string" -> new Object[] {"probe"};
            case "long" -> new Object[] {12345L};
            case "double" -> new Object[] {0.125};
            case "float" -> new Object[] {0.125f};
            default -> new Object[] {12345};
        };
    }
}
