"""How long each master has been quiet, and open to sends. A new operator starts both from zero."""

from dataclasses import replace

from brokerconfig.engines.rocketmq.state import RocketMQClusterState, SurveyedBroker


class Stopwatches:
    def __init__(self) -> None:
        self._quiet: dict[str, tuple[tuple[int, bool], float]] = {}
        self._open: dict[str, float] = {}

    def read(self, state: RocketMQClusterState, now: float) -> RocketMQClusterState:
        quiet, opened, brokers = {}, {}, {}
        for name, broker in state.brokers.items():
            # A drain starts the count anew: a broker that was idle before it may not be so for long.
            situation = (broker.offset, broker.writable)
            before, since = self._quiet.get(name, (None, now))
            quiet[name] = situation, since if before == situation else now
            if _is_open(broker, state):
                opened[name] = self._open.get(name, now)
            brokers[name] = replace(
                broker, quiet_for=now - quiet[name][1], open_for=now - opened.get(name, now)
            )
        self._quiet, self._open = quiet, opened
        return replace(state, brokers=brokers)


def _is_open(broker: SurveyedBroker, state: RocketMQClusterState) -> bool:
    views = [state.registered.get(name, ()) for name in broker.name_servers]
    routed = not views or any(broker.address in view for view in views)
    return broker.is_master and broker.writable and routed
