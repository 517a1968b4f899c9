"""For an importer whose brokers cannot keep, in a pod, the addresses of their machines."""

from brokerconfig.engines.importing import Found


def move_to_pods(found: Found) -> None:
    for entry in (entry for broker in found.brokers for entry in broker.entries):
        if entry.is_wanted and entry.for_any_pod not in (None, entry.raw):
            entry.raw = entry.for_any_pod
            entry.translate(f"had one machine's address, and is now {entry.for_any_pod}")
