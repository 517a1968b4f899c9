"""RocketMQ's side of `Engine`."""

from brokerconfig.engines.interface import Engine

ENGINES: tuple[Engine, ...] = ()
