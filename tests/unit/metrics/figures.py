def figures(collector, name):
    """One metric's values, by those of its labels."""
    samples = (one for family in collector.collect() for one in family.samples)
    return {tuple(one.labels.values()): one.value for one in samples if one.name == f"brokerconfig_{name}"}
