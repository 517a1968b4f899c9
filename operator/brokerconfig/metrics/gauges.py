"""A gauge with a series for each cluster."""

from prometheus_client.core import GaugeMetricFamily

from brokerconfig.metrics import CLUSTER_LABELS


def gauge(name: str, help: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"brokerconfig_{name}", help, labels=[*CLUSTER_LABELS, *labels])
