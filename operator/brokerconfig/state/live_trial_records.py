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
    """The broker keeps the value. The value stays out of its file until the other trials have passed."""
    FAILED = "failed"
    WITHDRAWN = "withdrawn"
    """Ended without a verdict. The record stays until the broker is seen without the value."""


class LiveTrial(BaseModel):
    model_config = STORED_BY_ALIAS

    value: Value
    """The value on trial. For a key that is being removed, this is its default."""
    before: Value | None
    """The value to revert to. None if the key was not set."""
    since: datetime
    pod_uid: str
    pod_restarts: int
    was_up: bool
    """The other brokers counted this broker as a member when the trial began."""
    retry_token: str
    state: TrialState = TrialState.TRYING
    quiet_since: datetime | None = None
    """Since when the broker has run the value and passed every probe."""
    failed_probes: int = 0
    error: str = ""
    last_attempt: datetime | None = None
    """When the revert was last sent to a silent broker, which could not confirm it."""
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
