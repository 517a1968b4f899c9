"""What each key does, from meanings.txt."""

import re
from functools import cache
from importlib import resources

_CHOICES = re.compile(r"\{(.*)\}")


@cache
def meanings() -> dict[str, str]:
    found = {}
    for line in (resources.files(__package__) / "meanings.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            name, _, sentence = line.partition(" ")
            choices = _CHOICES.search(name)
            for word in choices[1].split(",") if choices else [""]:
                found[_CHOICES.sub(word, name)] = sentence.replace("{}", word)
    return found
