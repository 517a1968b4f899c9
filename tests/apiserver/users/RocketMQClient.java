import java.io.FileInputStream;
import java.util.Properties;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.MixAll;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.apache.rocketmq.remoting.protocol.ResponseCode;

/**
 * An application with nothing but a client.properties. It produces and consumes until its input has a line.
 * Arguments: that file, the topic, the group, and a topic to try once at the end.
 */
public class RocketMQClient {
    public static void main(String[] arguments) throws Exception {
        var report = System.out;
        System.setOut(System.err); // the client's logger prints there
        Properties file = new Properties();
        file.load(new FileInputStream(arguments[0]));
        SessionCredentials login = new SessionCredentials();
        login.updateContent(file);
        RPCHook signing = new AclClientRPCHook(login) {
            @Override
            public void doAfterResponse(String address, RemotingCommand request, RemotingCommand response) {
                if (response != null && response.getCode() == ResponseCode.NO_PERMISSION) {
                    report.println("denied " + request.getCode());
                }
            }
        };

        Set<String> unread = ConcurrentHashMap.newKeySet();
        var consumer = new DefaultMQPushConsumer(arguments[2], signing, new AllocateMessageQueueAveragely());
        MixAll.properties2Object(file, consumer);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(arguments[1], "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            for (var message : messages) {
                if (unread.remove(new String(message.getBody()))) {
                    report.println("consumed");
                }
            }
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        var producer = new DefaultMQProducer("producer", signing);
        MixAll.properties2Object(file, producer);
        producer.setRetryTimesWhenSendFailed(0);
        producer.setSendMsgTimeout(30_000);
        producer.setMqClientApiTimeout(30_000);
        consumer.setMqClientApiTimeout(30_000);
        try {
            producer.start();
            consumer.start();
            for (var queue : consumer.fetchSubscribeMessageQueues(arguments[1])) {
                consumer.maxOffset(queue); // as a new group does on a topic that is not young
            }
            while (System.in.available() == 0) {
                String body = UUID.randomUUID().toString();
                unread.add(body);
                producer.send(new Message(arguments[1], body.getBytes()));
                Thread.sleep(50);
            }
            while (!unread.isEmpty()) {
                Thread.sleep(50);
            }
            report.println("drained");
            producer.send(new Message(arguments[3], new byte[1]));
        } catch (Exception error) {
            report.println("failed");
            error.printStackTrace();
        }
        System.exit(0);
    }
}
