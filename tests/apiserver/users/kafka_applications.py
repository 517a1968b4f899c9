"""Applications that have nothing but a BrokerUser's Secret, through the real operator and API server."""

import contextlib
import json
import subprocess
from pathlib import Path

from brokerconfig.engines.acls import GROUP, TOPIC, TRANSACTIONAL_ID, Acl
from devtools.waiting import wait_for
from tests.apiserver.external.attached import HOME, TEAM
from tests.apiserver.monitoring.scraping import scrape

AWKWARD_PASSWORD = " ".join(["a", "".join(map(chr, range(33, 127))), r"\n \u0041 ${env:HOME} //x /* \\"])


def mount(attached, name, file, namespace=HOME):
    """As a kubelet does: at once."""
    data = attached.secret_data(name, namespace)
    file.with_suffix(".new").write_text(data["client.properties"])
    file.with_suffix(".new").replace(file)
    return data


def _file_option(kafka, tool):
    return f"--{tool}.config" if kafka.version in ("3.9", "4.0", "4.1") else "--command-config"


def produce(kafka, data, file, topic):
    main = (
        "kafka.tools.ConsoleProducer" if kafka.version == "3.9" else "org.apache.kafka.tools.ConsoleProducer"
    )
    option = _file_option(kafka, "producer")
    words = ("--bootstrap-server", data["bootstrap"], option, file, "--topic", topic, "--sync")
    return kafka.tool(main, *words, input="hello\n")


def consume(kafka, data, file, topic, group):
    option = _file_option(kafka, "consumer")
    words = ("--bootstrap-server", data["bootstrap"], option, file, "--topic", topic, "--group", group)
    return kafka.tool(
        "org.apache.kafka.tools.consumer.ConsoleConsumer", *words, "--from-beginning", "--max-messages=1"
    )


@contextlib.contextmanager
def application(kafka, file, *arguments):
    """Yields a function that waits until the application has printed a line so many more times."""
    output = file.with_suffix(".out")
    command = [*kafka.java("192m"), Path(__file__).with_name("KafkaClients.java"), file, *arguments]
    with output.open("wb") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def count(line):
        assert process.poll() is None, output.read_text()[-4000:]
        return output.read_text().splitlines().count(line)

    def prints(line, times=0):
        goal = count(line) + times if times else 1
        wait_for(f"{line!r} in {output}", lambda: count(line) >= goal)

    try:
        yield prints
    finally:
        process.kill()
        process.wait()


def assert_shown_nowhere(attached, operator, *passwords):
    shown = [operator.log_file.read_text(), scrape(operator)]
    for namespace in (HOME, TEAM):
        kinds = "events,brokerusers,brokerclusters,configmaps"
        shown.append(attached.kubectl("get", kinds, "--output=json", namespace=namespace).stdout)
    assert not [
        text for text in passwords if any(text in one or json.dumps(text)[1:-1] in one for one in shown)
    ]


class Applications:
    def test_the_console_tools_need_only_the_secret(self, attached, operator, closed, tmp_path):
        kafka, name, file = closed, attached.name, tmp_path / "client.properties"
        own, other = f"{name}.orders", f"other.{name}"
        for topic in (own, other):
            kafka.create(topic)
        kafka.attach(attached, queueAccess=[{"namespaceSelector": {}, "queues": [f"{name}.*"]}])
        metadata = {"name": name, "labels": {"brokerconfig.dev/user": name}}
        handed = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": metadata,
            "stringData": {"password": AWKWARD_PASSWORD},
        }
        attached.kubectl("create", "--filename=-", input=json.dumps(handed), namespace=TEAM)
        attached.user(name, TEAM, produces=[own], consumes=[{"queue": f"{name}.*", "group": f"{name}.app"}])
        attached.until("Applied", f"brokeruser/{name}", namespace=TEAM)
        data = mount(attached, name, file, TEAM)
        assert (data["username"], data["password"]) == (f"{TEAM}.{name}", AWKWARD_PASSWORD)

        assert produce(kafka, data, file, own).returncode == 0
        assert "hello" in consume(kafka, data, file, own, f"{name}.app").stdout.splitlines()
        for refused in (produce(kafka, data, file, other), consume(kafka, data, file, other, f"{name}.app")):
            assert "TopicAuthorizationException" in refused.stdout + refused.stderr

        login, granted = data["username"], kafka.acls(data["username"])
        kafka.set_password(login, "changed by hand")
        kafka.revoke(login, Acl.of(TOPIC, own, "Write"))

        def repairs():
            events = attached.kubectl(
                "get", "events", f"--field-selector=involvedObject.name={name}", namespace=TEAM
            )
            return "the password of" in events.stdout and "the ACL Write" in events.stdout

        wait_for("both repairs", repairs, timeout=30)
        assert kafka.accepts(login, AWKWARD_PASSWORD)
        assert kafka.acls(login) == granted
        assert_shown_nowhere(attached, operator, AWKWARD_PASSWORD)

        attached.kubectl("delete", f"brokeruser/{name}", namespace=TEAM)
        wait_for("the revocation", lambda: login not in kafka.logins() and not kafka.acls(login), timeout=30)

    def test_every_client_works_with_our_acls_and_through_a_rotation(
        self, attached, operator, closed, tmp_path
    ):
        kafka, name, file = closed, attached.name, tmp_path / "client.properties"
        user, second = f"brokeruser/{name}", f"{name}_alt"
        kafka.create(name)
        kafka.attach(attached, declares=False)
        spec = {"produces": [name], "consumes": [{"queue": name, "group": name}], "transactionalIds": [name]}
        attached.user(name, **spec)
        attached.until("Applied", user)
        needed = [(TOPIC, "Write"), (TOPIC, "Read"), (GROUP, "Read"), (TRANSACTIONAL_ID, "Write")]
        assert kafka.acls(name) == {Acl.of(resource, name, operation) for resource, operation in needed}
        old = mount(attached, name, file)

        protocols = ["classic"] if kafka.version == "3.9" else ["classic", "consumer"]
        with application(kafka, file, name, name, name, *protocols) as prints:
            for protocol in protocols:
                prints(f"works {protocol}")
            prints(f"as {name}", 5)
            attached.kubectl("annotate", user, "brokerconfig.dev/rotate=now")
            wait_for("the new login", lambda: attached.secret_data(name)["username"] == second, timeout=30)
            prints(f"as {name}", 5)
            assert kafka.accepts(name, old["password"])
            new = mount(attached, name, file)
            prints(f"as {second}", 5)
            attached.user(name, rotation={"overlap": "1s"}, **spec)
            wait_for("the end of the overlap", lambda: not kafka.accepts(name, old["password"]), timeout=30)
            prints(f"as {second}", 5)
        assert not kafka.acls(name)
        assert_shown_nowhere(attached, operator, old["password"], new["password"])
