"""Apache's client as an application, on a cluster that the chart makes."""

from contextlib import contextmanager

from devtools.sandbox.images import rocketmq as images
from tests.e2e.cluster import fresh_namespace
from tests.e2e.rocketmq.cluster import ENVIRONMENT, SMALL_STORE, RocketMQ

ENGINES = ("rocketmq", "rocketmq-rust")


@contextmanager
def cluster_for_applications(sandbox, name, engine, **values):
    sandbox.load(images.java_image())
    if engine == "rocketmq-rust":
        sandbox.load(images.rust_image())
    with fresh_namespace(sandbox, name) as namespace:
        cluster = RocketMQ(namespace, engine)
        cluster.values = {"engine": engine, "config": SMALL_STORE, "env": ENVIRONMENT, **values}
        cluster.release.helm(cluster.values)
        with cluster.driven():
            cluster.await_applied()
            yield cluster


class Application:
    def __init__(self, cluster, name, login=None):
        self.cluster, self.name = cluster, name
        properties = login["client.properties"] if login else f"namesrvAddr={cluster.name_server}"
        self.do("connect", properties=properties)

    def do(self, verb, **arguments):
        return self.cluster.drive(do=verb, name=self.name, **arguments)

    def send(self, topic):
        """Why it failed, or ""."""
        return self.do("send", topic=topic)["failure"]

    def messages(self, which):
        return set(self.do("report")[which])

    def failures(self):
        return self.do("report")["failures"]
