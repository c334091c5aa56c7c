"""Turns a call's arguments into a dictionary key, in far less time than reading them takes."""

import marshal

_VERSION = 2  # the last in which equal values give equal bytes


def freeze(arguments: object) -> bytes | None:
    """Unlike hashing, this takes lists and dicts, and tells True from 1."""
    try:
        return marshal.dumps(arguments, _VERSION)  # type: ignore[arg-type]
    except ValueError:
        return None


def freezes_exactly(value: object) -> bool:
    """Only such a key may be stored. NumPy's values, for one, freeze to bare bytes without their type."""
    if type(value) is dict:
        return all(map(freezes_exactly, value.values()))
    if type(value) is list or type(value) is tuple:
        return all(map(freezes_exactly, value))
    return value is None or type(value) in (bool, int, float, str)
