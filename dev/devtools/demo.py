"""`make demo`: a refused typo, a held slip of a unit, a live edit and a roll under a running producer."""

import itertools
import json
import os
import subprocess
import sys
import textwrap
import time

from devtools.commands import CommandFailed
from devtools.driving.namespace import Namespace
from devtools.driving.release import Instance, Release
from devtools.driving.tools import Tools
from devtools.driving.traffic import Traffic
from devtools.sandbox import Sandbox, SandboxError
from devtools.waiting import wait_for

CLUSTER, POLICY = "brokercluster/orders", "queuepolicy/payments"
_MONTH_MS = 30 * 86_400_000
_WIDTH = 110
_LINES_OF_OUTPUT = 8
_OVERLOADED_PER_CORE = 2

TOPIC = {
    "apiVersion": "brokerconfig.dev/v1alpha1",
    "kind": "QueuePolicy",
    "metadata": {"name": "payments"},
    "spec": {
        "clusterRef": {"name": "orders"},
        "partitions": 3,
        "replicas": 3,
        "retention": {"maxAge": "30d"},
    },
}

BY_HAND = """
The sandbox is still up. To go on by hand:
    dev/sandbox run kubectl -n demo get brokerconfig
    dev/sandbox run kubectl -n demo edit brokercluster orders
    dev/sandbox run kubectl -n demo events --for brokercluster/orders
    dev/sandbox down"""


class Demo:
    def __init__(self, sandbox: Sandbox) -> None:
        self.namespace = Namespace(sandbox, "demo")
        self.release = Release(self.namespace, "orders")
        self.tools = Tools(self.release)
        self.traffic = Traffic(self.tools, "payments")

    def install(self) -> None:
        heading("Three Kafka brokers, a topic, and a producer with acks=all")
        self.namespace.delete()
        self.namespace.create()
        show("$ helm install orders charts/kafka --wait")
        self.release.helm({}, "--wait")
        self.namespace.apply(TOPIC)
        self.namespace.kubectl("wait", POLICY, "--for=condition=Applied", "--timeout=120s")
        self.tools.start()
        self.traffic.start()
        show("$ kubectl get brokerconfig")
        show(self.namespace.kubectl("get", "brokerconfig").stdout)

    def make_mistakes(self) -> bool:
        heading("Mistakes are refused, all at once")
        mistakes = {"num.io.thread": 16, "log.retention.hours": "soon"}
        return not self._patch(CLUSTER, {"config": mistakes}, may_be_denied=True)

    def slip_a_unit(self) -> bool:
        """Returns whether the topic kept its retention."""
        heading("30s typed for 30d would empty the topic, so it is held")
        self._patch(POLICY, {"retention": {"maxAge": "30s"}})
        held = wait_for(
            "the edit to be held",
            lambda: (
                found
                if (found := self.namespace.condition(POLICY, "Stalled")).get("status") == "True"
                else None
            ),
            interval=0.3,
        )
        show(textwrap.fill(f"{held['reason']}: {held['message']}", _WIDTH))
        retention = self.tools.topic_configs("payments")["retention.ms"].value
        show(f"kafka-configs.sh reports retention.ms   {retention}")
        self._patch(POLICY, {"retention": {"maxAge": "30d"}})
        self.namespace.kubectl("wait", POLICY, "--for=condition=Applied", "--timeout=120s")
        return held["reason"] == "WouldDiscard" and int(retention) == _MONTH_MS

    def edit(self, title: str, key: str, value: object) -> list[str]:
        """Returns the brokers that restarted."""
        heading(title)
        before = self.release.instances()
        self._show_reported(key)
        started = time.monotonic()
        self._patch(CLUSTER, {"config": {key: value}})
        self._follow()
        show(f"Applied after {time.monotonic() - started:.1f} s.")
        self._show_reported(key)
        restarted = _changed(before, self.release.instances())
        show(f"Restarted: {', '.join(restarted) or 'nobody'}")
        return restarted

    def count_losses(self) -> int:
        heading("What the producer was promised, against what is in the topic")
        self.traffic.await_progress()
        self.traffic.stop()
        tally = self.traffic.tally()
        show(f"Acknowledged: {tally.acknowledged}   Failed sends: {tally.failed}   Lost: {tally.lost}")
        return tally.lost

    def _patch(self, reference: str, spec: dict[str, object], may_be_denied: bool = False) -> bool:
        patch = json.dumps({"spec": spec})
        show(f"$ kubectl patch {reference} --type merge -p '{patch}'")
        answer = self.namespace.kubectl("patch", reference, "--type=merge", "-p", patch, check=False)
        if answer.returncode and not (may_be_denied and "denied the request" in answer.stderr):
            raise CommandFailed(answer.returncode, answer.args, answer.stdout, answer.stderr)
        show(answer.stderr + answer.stdout)
        return answer.returncode == 0

    def _follow(self) -> None:
        shown = set()

        def applied() -> bool:
            condition = self.namespace.condition(self.release.reference, "Applied")
            if condition.get("status") == "False" and condition["message"] not in shown:
                shown.add(condition["message"])
                show(f"  {condition['reason']}: {condition['message']}")
            return condition.get("status") == "True"

        wait_for("the edit to be applied", applied, timeout=600, interval=0.3)

    def _show_reported(self, key: str) -> None:
        values = ", ".join(f"broker {broker}: {value}" for broker, value in self.tools.values_of(key).items())
        show(f"kafka-configs.sh reports {key}   {values}")


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def show(text: str) -> None:
    for line in text.rstrip().splitlines():
        print(f"   {line}", flush=True)


def _changed(before: dict[str, Instance], after: dict[str, Instance]) -> list[str]:
    return sorted(name for name in after if before.get(name) != after[name])


def play(sandbox: Sandbox) -> list[str]:
    """Returns what did not go as the headings say."""
    sandbox.up()
    demo = Demo(sandbox)
    demo.install()
    refused = demo.make_mistakes()
    held = demo.slip_a_unit()
    restarted_live = demo.edit("A live key reaches every broker with no restart", "num.io.threads", 16)
    rolled = demo.edit("A restart key rolls the brokers one at a time", "auto.create.topics.enable", False)
    lost = demo.count_losses()
    surprises = {
        "the mistakes were let through": not refused,
        "the slipped unit was not held": not held,
        f"{', '.join(restarted_live)} restarted during the live edit": restarted_live,
        f"the roll restarted {len(rolled)} of the 3 brokers": len(rolled) != 3,
        f"{lost} acknowledged messages were lost": lost,
    }
    return [what for what, happened in surprises.items() if happened]


def why_it_stopped(error: CommandFailed | subprocess.TimeoutExpired | TimeoutError) -> str:
    if isinstance(error, CommandFailed):
        # Kafka's tools print Java's stack traces.
        lines = (line for line in str(error).splitlines() if not line.startswith("\t"))
        cause = "\n".join(itertools.islice(lines, _LINES_OF_OUTPUT))
    elif isinstance(error, subprocess.TimeoutExpired):
        cause = f"waited {error.timeout:.0f} s for a command to end"
    else:
        cause = str(error)
    load, cores = max(os.getloadavg()[:2]), len(os.sched_getaffinity(0))
    if load > _OVERLOADED_PER_CORE * cores:
        advice = f"This machine is overloaded (load {load:.1f} on {cores} cores), so try when it is quieter."
    else:
        advice = "To look around first, run `dev/sandbox run kubectl -n demo get pods,brokerconfig`."
    return f"{cause}\nThe demo stopped early. `dev/sandbox down` removes what it left. {advice}"


def main() -> None:
    try:
        surprises = play(Sandbox())
    except SandboxError as error:
        sys.exit(f"demo: {error}")
    except (CommandFailed, subprocess.TimeoutExpired, TimeoutError) as error:
        sys.exit(f"\ndemo: {why_it_stopped(error)}")
    except KeyboardInterrupt:
        print("\nInterrupted. `dev/sandbox down` removes what the demo left.", file=sys.stderr)
        sys.exit(130)
    print(BY_HAND, flush=True)
    if surprises:
        sys.exit(f"\ndemo: {'; '.join(surprises)}.")


if __name__ == "__main__":
    main()
