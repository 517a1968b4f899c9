import com.alibaba.fastjson2.JSON;
import com.alibaba.fastjson2.JSONObject;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Properties;
import org.apache.rocketmq.common.MixAll;

/** Answers each line of JSON, {"classes": [...], "file": ...}, with the fields of those classes after that file. */
public class Oracle {
    public static void main(String[] arguments) throws Exception {
        PrintStream answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(new PrintStream(PrintStream.nullOutputStream())); // the logging library talks there
        BufferedReader questions = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = questions.readLine()) != null; ) {
            JSONObject question = JSON.parseObject(line);
            Properties file = new Properties();
            file.load(new ByteArrayInputStream(question.getString("file").getBytes(StandardCharsets.ISO_8859_1)));
            Properties fields = new Properties();
            for (String name : question.getList("classes", String.class)) {
                Object config = Class.forName(name).getConstructor().newInstance();
                MixAll.properties2Object(file, config);
                fields.putAll(MixAll.object2Properties(config));
            }
            answers.println(JSON.toJSONString(fields));
        }
        System.exit(0);
    }
}
