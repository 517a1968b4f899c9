"""What the operator would make of some objects, by its own admission and planner. Nothing here does I/O."""
