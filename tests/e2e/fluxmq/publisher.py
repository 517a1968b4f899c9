"""Publishes numbered messages at QoS 1 until it is told to stop, and prints each that is acknowledged."""

import contextlib
import itertools
import sys
import threading
import time

from paho.mqtt import client as mqtt

topic, *hosts = sys.argv[1:]
numbers = itertools.count()


def publish_to(host):
    """A client for each connection, so that an acknowledgement is never matched with another's message."""
    acknowledged = threading.Event()
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5, reconnect_on_failure=False)
    client.on_publish = lambda client, data, mid, reason, properties: reason.is_failure or acknowledged.set()
    client.connect_timeout = 1
    client.connect(host, 1884)
    client.loop_start()
    try:
        while True:
            number = next(numbers)
            acknowledged.clear()
            client.publish(topic, str(number), qos=1)
            if not acknowledged.wait(2):
                return
            sys.stdout.write(f"{number}\n")
            sys.stdout.flush()
            time.sleep(0.02)
    finally:
        client.disconnect()
        client.loop_stop()


def keep_publishing(host):
    while True:
        with contextlib.suppress(OSError):
            publish_to(host)
        time.sleep(0.2)


for host in hosts:
    threading.Thread(target=keep_publishing, args=(host,), daemon=True).start()
sys.stdin.read()
