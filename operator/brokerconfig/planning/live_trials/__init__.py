"""A live value that could stop a broker from serving is tried on one broker before the others get it.

`changes` finds the values that are untried, `verdicts` judges a trial from the broker's probes, and
`scheduling` decides who tries next and who waits. A trial is in the ledger before its value is sent, so an
operator that was killed still takes the value back.
"""

from brokerconfig.planning.live_trials.scheduling import Trials, plan_trials

__all__ = ["Trials", "plan_trials"]
