import com.alibaba.fastjson2.JSON;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyRemotingClient;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.apache.rocketmq.remoting.protocol.ResponseCode;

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
            case "dial" -> Map.of("failure", dial(command.getString("address")));
            case "produce" -> produce(command.getString("topic"));
            case "count" -> Map.of("acknowledged", acknowledged.size(), "failures", failures);
            case "lost" -> Map.of("lost", lost(command.getString("topic")));
            case "connect" -> Application.connect(command.getString("name"), command.getString("properties"));
            case "send" -> Application.named(command).send(command.getString("topic"));
            case "consume" -> Application.named(command).consume(command.getString("topic"), command.getString("group"));
            case "keep-sending" -> Application.named(command).keepSending(command.getString("topic"));
            case "report" -> Application.named(command).report();
            case "disconnect" -> Application.named(command).disconnect();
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

    /** Why this JVM cannot connect, or "". Apache's client says only "connect to  failed". */
    static String dial(String address) {
        int colon = address.lastIndexOf(':'), port = Integer.parseInt(address.substring(colon + 1));
        try (var socket = new Socket()) {
            socket.connect(new InetSocketAddress(address.substring(0, colon), port), 3_000);
            return "";
        } catch (IOException error) {
            return address + ": " + error;
        }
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

/** A producer and a push consumer that know nothing but a client.properties. */
class Application implements RPCHook {
    static final Map<String, Application> all = new HashMap<>();
    final Set<String> sent = ConcurrentHashMap.newKeySet(), received = ConcurrentHashMap.newKeySet();
    final List<String> failures = new CopyOnWriteArrayList<>();
    final Properties properties = new Properties();
    String name;
    RPCHook signing;
    DefaultMQProducer producer;
    DefaultMQPushConsumer consumer;
    Thread sender;
    volatile boolean isLeaving;

    static Application named(com.alibaba.fastjson2.JSONObject command) {
        return all.get(command.getString("name"));
    }

    static Object connect(String name, String text) throws Exception {
        var application = new Application();
        var properties = application.properties;
        properties.load(new StringReader(text));
        application.name = name;
        var credentials = new SessionCredentials(null, null);
        credentials.updateContent(properties);
        if (credentials.getAccessKey() != null) application.signing = new AclClientRPCHook(credentials);
        application.producer = new DefaultMQProducer(name, application);
        application.producer.setNamesrvAddr(properties.getProperty("namesrvAddr"));
        application.producer.setInstanceName(name);
        application.producer.setSendMsgTimeout(20_000);
        application.producer.start();
        all.put(name, application);
        return Map.of();
    }

    public void doBeforeRequest(String address, RemotingCommand request) {
        if (signing != null) signing.doBeforeRequest(address, request);
    }

    /** A push consumer hides its refusals. A master that is drained for its restart has the same code. */
    public void doAfterResponse(String address, RemotingCommand request, RemotingCommand reply) {
        if (reply != null && reply.getCode() == ResponseCode.NO_PERMISSION && !("" + reply.getRemark()).contains("forbidden"))
            failures.add("request " + request.getCode() + " was refused: " + reply.getRemark());
    }

    Object send(String topic) {
        String body = UUID.randomUUID().toString(), failure = "";
        try {
            SendStatus status = producer.send(new Message(topic, body.getBytes())).getSendStatus();
            if (status != SendStatus.SEND_OK) failure = status.toString();
        } catch (Exception error) {
            failure = error + " caused by " + error.getCause();
        }
        if (failure.isEmpty()) sent.add(body);
        else failures.add(failure);
        return Map.of("failure", failure);
    }

    Object keepSending(String topic) {
        sender = new Thread(() -> {
            while (!isLeaving) {
                send(topic);
                java.util.concurrent.locks.LockSupport.parkNanos(200_000_000);
            }
        });
        sender.start();
        return Map.of();
    }

    Object consume(String topic, String group) throws Exception {
        consumer = new DefaultMQPushConsumer(group, this);
        consumer.setNamesrvAddr(properties.getProperty("namesrvAddr"));
        consumer.setInstanceName(name);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(topic, "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.forEach(message -> received.add(new String(message.getBody())));
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        return Map.of();
    }

    Object report() {
        return Map.of("sent", List.copyOf(sent), "received", List.copyOf(received), "failures", List.copyOf(failures));
    }

    Object disconnect() throws Exception {
        isLeaving = true;
        if (sender != null) sender.join();
        if (consumer != null) consumer.shutdown();
        producer.shutdown();
        return Map.of();
    }
}
