"""Which objects claim which resources, and which of several claimants is the owner."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from brokerconfig.api.problems import Problem


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    """A parsed Kubernetes object. It may name several resources, and so may others name the same ones."""

    id: str
    uid: str
    generation: int
    created: str
    deleting: bool
    has_finalizer: bool
    was_owner: bool = False
    """The object's status names it as the owner. That counts only once the ledger is lost."""
    is_pattern: bool = False
    """It reaches resources that it does not name, so a change of it starts a sweep."""

    @property
    def names(self) -> Sequence[str]:
        raise NotImplementedError

    @property
    def is_granted(self) -> bool:
        """False if the cluster is known to give the object's namespace no access to what it names."""
        return True

    @property
    def obstacle(self) -> Problem | None:
        """What keeps the object from having any effect."""
        return None


C = TypeVar("C", bound=Claim)


class Claims(Generic[C]):
    def __init__(self) -> None:
        self._by_id: dict[str, C] = {}
        self._by_name: dict[str, list[C]] = {}

    def get(self, id: str) -> C | None:
        return self._by_id.get(id)

    def put(self, id: str, claim: C | None) -> None:
        if before := self._by_id.pop(id, None):
            for name in before.names:
                self._by_name[name].remove(before)
                if not self._by_name[name]:
                    del self._by_name[name]
        if claim:
            self._by_id[id] = claim
            for name in claim.names:
                self._by_name.setdefault(name, []).append(claim)

    @property
    def names(self) -> Collection[str]:
        return self._by_name.keys()

    def claimants(self, name: str) -> Sequence[C]:
        return tuple(self._by_name.get(name, ()))


def choose_owner(claimants: Sequence[C], recorded: str) -> C | None:
    """The first claimant. An invalid owner keeps the resource, but one with no grant loses it to a rival."""
    by_age = sorted(claimants, key=lambda claimant: claimant.created)
    present = [claimant for claimant in by_age if claimant.has_finalizer or not claimant.deleting]
    # A deleted object hands its resource to a remaining claimant, whatever its deletionPolicy.
    if not all(claimant.deleting for claimant in present):
        present = [claimant for claimant in present if not claimant.deleting]
    holders = (claim for claim in present if (claim.id == recorded if recorded else claim.was_owner))
    holder = next(holders, None)
    if holder and holder.is_granted:
        return holder
    return next((claimant for claimant in present if not claimant.obstacle and not claimant.deleting), holder)
