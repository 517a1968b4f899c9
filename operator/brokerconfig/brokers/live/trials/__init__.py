"""A live value that could stop a broker from serving is tried on one broker before the others get it.

`changes` finds the untried values. `verdicts` judges a trial from the broker's probes. `scheduling` decides
which broker tries next. A trial is stored in the ledger before its value is sent, so the value is reverted
even if the operator is killed.
"""
