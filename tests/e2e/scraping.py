"""Reads the brokers' metrics from the targets that the chart's ServiceMonitor gives Prometheus."""

import sys

from prometheus_client.parser import text_string_to_metric_families

GET = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], timeout=30).read().decode())"


def scrape(namespace):
    """Each pod's samples. A pod that does not answer has none."""
    slices = namespace.get("endpointslices", "--selector=app.kubernetes.io/component=metrics")["items"]
    targets = {
        endpoint["targetRef"]["name"]: f"http://{endpoint['addresses'][0]}:{port['port']}/metrics"
        for found in slices
        for port in found.get("ports") or ()
        for endpoint in found.get("endpoints") or ()
        if port["name"] == "metrics"
    }
    return {pod: _samples(namespace.sandbox, url) for pod, url in targets.items()}


def values(samples, name, **labels):
    return [one.value for one in samples if one.name == name and labels.items() <= one.labels.items()]


def _samples(sandbox, url):
    text = sandbox.run(sys.executable, "-c", GET, url, check=False).stdout
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]
