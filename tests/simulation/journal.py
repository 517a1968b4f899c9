"""What happened, for assertions and for reading after a failure."""

from tests.simulation import clock


class Journal:
    def __init__(self):
        self.lines = []
        self.writes = []
        """Every write that the operator tried, to Kubernetes or to Kafka."""
        self.violations = []

    def note(self, line):
        self.lines.append(f"{clock.now():9.3f} {line}")

    def wrote(self, replica, description):
        self.writes.append(description)
        self.note(f"  {replica}: {description}")

    def violated(self, invariant, detail):
        self.violations.append(f"{invariant}: {detail}")
        self.note(f"VIOLATED {invariant}: {detail}")
