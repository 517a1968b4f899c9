"""A trial, as the ledger stores it under its broker and key."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from brokerconfig.catalog.values import Value

STORED_BY_ALIAS = ConfigDict(validate_by_name=True, serialize_by_alias=True)
"""An alias is the name of a field in the stored ledger. Changing an alias changes the format."""


class TrialState(StrEnum):
    TRYING = "trying"
    PASSED = "passed"
    """The broker keeps the value, which stays out of its file until the other trials have passed too."""
    FAILED = "failed"
    WITHDRAWN = "withdrawn"
    """Ended without a verdict. The record stays until the broker is seen without the value."""


class LiveTrial(BaseModel):
    model_config = STORED_BY_ALIAS

    value: Value
    """For a key that is being removed, its default."""
    before: Value | None
    """What the broker goes back to; None if the key was not set."""
    since: datetime
    pod_uid: str
    pod_restarts: int
    was_up: bool
    """The other brokers counted it as a member when the trial began."""
    retry_token: str
    state: TrialState = TrialState.TRYING
    quiet_since: datetime | None = None
    """Since when it has run the value and passed every probe."""
    failed_probes: int = 0
    error: str = ""
    last_attempt: datetime | None = None
    """When the value was last taken back from a broker that gave no answer, and so could not confirm it."""
    failed_among: str = ""
    """A digest of the broker's risky keys when it failed. Any of them may have been the cause."""
    reverted: bool = Field(default=False, alias="taken_back")
    """After the trial ended, the broker was seen without the value."""

    @property
    def needs_reverting(self) -> bool:
        return self.state in (TrialState.FAILED, TrialState.WITHDRAWN) and not self.reverted

    @property
    def was_seen_running(self) -> bool:
        """A value that its broker refuses stays on trial, and is never probed."""
        return self.state is not TrialState.TRYING or bool(self.quiet_since or self.failed_probes)
