"""While restarts are watched, each edit goes through `brokerconfig plan` first, and the two must agree."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field

from devtools.driving.namespace import Namespace

_EDITS = {"annotate", "apply", "label", "patch", "scale", "set"}
_ONLY_FOR_UPGRADES = ("--install", "--reset-values", "--timeout", "--wait", "--force-conflicts")


@dataclass(frozen=True)
class ForecastingNamespace(Namespace):
    _forecasts: list[list[set[str]]] = field(default_factory=list)

    @contextmanager
    def forecasting(self):
        """Yields a list that gets, for each edit, the pods that were to restart once it was made."""
        self._forecasts.append([])
        try:
            yield self._forecasts[-1]
        finally:
            self._forecasts.pop()

    def run(self, program, *words, input, check):
        if self._forecasts and (edit := self._as_manifests(program, [str(word) for word in words], input)):
            planned = self._run("brokerconfig", "plan", "-", "--output=json", *edit[1:], input=edit[0])
            assert planned.returncode in (0, 1), planned.stderr
            self._forecasts[-1].append({restart["pod"] for restart in json.loads(planned.stdout)["restarts"]})
        return super().run(program, *words, input=input, check=check)

    def _as_manifests(self, program, words, input):
        """What the command would store, and the flags that `plan` needs for it."""
        verb, *rest = words
        if (program, verb) == ("helm", "upgrade"):
            flags = (word for word in rest if not word.startswith(_ONLY_FOR_UPGRADES))
            return (self._output("helm", "template", *flags, input=input),)
        if program == "kubectl" and verb in _EDITS:
            text = self._output("kubectl", *words, "--dry-run=server", "--output=yaml", input=input)
            return (text,) if text else None
        if verb == "delete" and rest[0].startswith(("brokeroverride", "queuepolic")):
            chosen = (word for word in rest if not word.startswith("--timeout"))
            return self._output("kubectl", "get", *chosen, "--output=json", input=None), "--delete"
        return None

    def _output(self, program, *words, input):
        return super().run(program, *words, input=input, check=False).stdout

    def _run(self, *command, input):
        return self.sandbox.run(*command, f"--namespace={self.name}", input=input, check=False)


def assert_as_forecast(forecasts, restarted, still_pending):
    """A later edit may take a restart back, and a roll may be held; otherwise the two must be the same."""
    assert forecasts, "no edit was recognised; if the block makes none, pass forecast=False"
    assert set(restarted) <= set().union(*forecasts), "plan did not predict a restart"
    assert forecasts[-1] - still_pending <= set(restarted), "plan predicted a restart that never came"
