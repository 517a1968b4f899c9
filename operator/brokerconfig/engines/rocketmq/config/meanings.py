"""What each key does, in a sentence. Names are head keys."""

MEANINGS: dict[str, str] = {}
