import com.alibaba.fastjson2.JSON;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyRemotingClient;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;

/**
 * Apache's own client, for the tests: one JSON command on each line of the input, and one answer for each.
 * Arguments: the name server address, and optionally a user and a password.
 */
@SuppressWarnings("deprecation")
public class Driver {
    static final Set<String> acknowledged = ConcurrentHashMap.newKeySet();
    static final List<String> failures = new CopyOnWriteArrayList<>();
    static String nameServers;
    static RPCHook signing;
    static NettyRemotingClient signed, anonymous;

    public static void main(String[] arguments) throws Exception {
        nameServers = arguments[0];
        signing = arguments.length > 1 ? new AclClientRPCHook(new SessionCredentials(arguments[1], arguments[2])) : null;
        signed = client(signing);
        anonymous = client(null);
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            Object answer;
            try {
                answer = run(JSON.parseObject(line));
            } catch (Exception error) {
                answer = Map.of("error", error.toString());
            }
            System.out.println("ANSWER " + JSON.toJSONString(answer));
        }
        System.exit(0);
    }

    static Object run(com.alibaba.fastjson2.JSONObject command) throws Exception {
        return switch (command.getString("do")) {
            case "request" -> request(command);
            case "produce" -> produce(command.getString("topic"));
            case "count" -> Map.of("acknowledged", acknowledged.size(), "failures", failures);
            case "lost" -> Map.of("lost", lost(command.getString("topic")));
            default -> throw new IllegalArgumentException(command.getString("do"));
        };
    }

    static NettyRemotingClient client(RPCHook hook) {
        var client = new NettyRemotingClient(new NettyClientConfig());
        client.registerRPCHook(hook);
        client.start();
        return client;
    }

    static Object request(com.alibaba.fastjson2.JSONObject command) throws Exception {
        var request = RemotingCommand.createRequestCommand(command.getIntValue("code"), null);
        command.getJSONObject("fields").forEach((name, value) -> request.addExtField(name, value.toString()));
        request.setBody(command.getString("body").getBytes());
        var client = command.getBooleanValue("anonymous") ? anonymous : signed;
        var reply = client.invokeSync(command.getString("address"), request, 20_000);
        return Map.of(
            "code", reply.getCode(),
            "remark", Objects.toString(reply.getRemark(), ""),
            "fields", reply.getExtFields() == null ? Map.of() : reply.getExtFields(),
            "body", reply.getBody() == null ? "" : new String(reply.getBody()));
    }

    /** With the client's own retries, and its own 30 seconds between two looks at the routes. */
    static Object produce(String topic) throws Exception {
        var producer = new DefaultMQProducer("traffic", signing);
        producer.setNamesrvAddr(nameServers);
        // The default of 3 seconds is too little for brokers that share two cores with a whole cluster.
        producer.setSendMsgTimeout(20_000);
        producer.start();
        var sender = new Thread(() -> {
            for (long number = 0; ; number++) {
                try {
                    SendResult result = producer.send(new Message(topic, Long.toString(number).getBytes()));
                    if (result.getSendStatus() == SendStatus.SEND_OK) acknowledged.add(Long.toString(number));
                    else failures.add(result.getSendStatus() + " from " + result.getMessageQueue());
                } catch (Exception error) {
                    failures.add(error + " caused by " + error.getCause());
                }
                java.util.concurrent.locks.LockSupport.parkNanos(100_000_000);
            }
        });
        sender.setDaemon(true);
        sender.start();
        return Map.of();
    }

    static int lost(String topic) throws Exception {
        var missing = new HashSet<>(acknowledged);
        var consumer = new DefaultMQPullConsumer("audit", signing);
        consumer.setNamesrvAddr(nameServers);
        consumer.setInstanceName(UUID.randomUUID().toString());
        consumer.start();
        try {
            for (MessageQueue queue : consumer.fetchSubscribeMessageQueues(topic)) {
                PullResult pulled = consumer.pull(queue, "*", 0, 32);
                while (pulled.getMsgFoundList() != null && !pulled.getMsgFoundList().isEmpty()) {
                    pulled.getMsgFoundList().forEach(message -> missing.remove(new String(message.getBody())));
                    pulled = consumer.pull(queue, "*", pulled.getNextBeginOffset(), 32);
                }
            }
        } finally {
            consumer.shutdown();
        }
        return missing.size();
    }
}
