"""`make bench`: each piece of work beside its floor, in one run. docs/performance.md has the method."""
