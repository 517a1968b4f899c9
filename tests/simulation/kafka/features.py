"""Feature levels: what each image supports, and what the controller checks before it raises one."""

from brokerconfig.engines.observations import FeatureReport

KRAFT = "kraft.version"
OLD_IMAGE = "apache/kafka:4.0.2"
OLD_LEVELS = {"metadata.version": 25}
NEW_LEVELS = {"metadata.version": 30, "share.version": 1}
"""What every other image supports."""
CORDONS = {"metadata.version": 30}
NEW_IN_A_SPEC = {"metadata.version": "4.3", "share.version": 1}


def supported_by(image):
    return OLD_LEVELS if image == OLD_IMAGE else NEW_LEVELS


def covers(levels, wanted):
    return all(levels.get(feature, 0) >= level for feature, level in wanted.items())


class Features:
    def __init__(self):
        self.finalized = dict(NEW_LEVELS)
        self.kraft_version = 0
        """The quorum keeps this one itself, and every image supports level 1."""
        self.registered = {}
        """By node id, what it supported when it last registered. That outlasts the node."""
        self.validated = []
        """Each pass that had levels validated, with those levels."""

    def can_run(self, image):
        return covers(supported_by(image), self.finalized)

    def in_force(self):
        return self.finalized | ({KRAFT: 1} if self.kraft_version else {})

    def report(self, process):
        return FeatureReport(self.in_force(), supported_by(process.image) | {KRAFT: 1})

    def refusal(self, levels):
        levels = {feature: level for feature, level in levels.items() if feature != KRAFT}
        too_old = [id for id, supported in sorted(self.registered.items()) if not covers(supported, levels)]
        return f"Broker {too_old[0]} only supports versions 7-25" if too_old else ""
