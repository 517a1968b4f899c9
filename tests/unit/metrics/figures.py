def figures(collector, name):
    """One metric's values, by those of its labels."""
    samples = (sample for family in collector.collect() for sample in family.samples)
    return {
        tuple(sample.labels.values()): sample.value
        for sample in samples
        if sample.name == f"brokerconfig_{name}"
    }
