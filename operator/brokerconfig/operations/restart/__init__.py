"""Restarts: which brokers restart, when, and what happens if a restart fails.

`machine` has the phases and transitions. `progress`, `probation`, `recovery`, `rolling` and `handover` judge
what was observed, and give the machine its signals. `planning` runs them for one pass. Every signal comes
from the ledger and the observation, so a restart survives a crash of the operator.
"""
