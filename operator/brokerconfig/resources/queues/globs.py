"""Globs over queue names. Only * and ? are special."""

from fnmatch import fnmatchcase


def matches(name: str, glob: str) -> bool:
    return fnmatchcase(name, glob.replace("[", "[[]"))


def covers(outer: str, inner: str) -> bool:
    """Whether `outer` matches every name that `inner` does. False when in doubt."""
    return fnmatchcase(inner, outer.replace("[", "[[]").replace("?", "[!*]"))
