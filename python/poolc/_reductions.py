"""Tells a global pool that is written as a reduction from any other reduction."""

from collections.abc import Iterable


def channel_axis(rank: int, axes: Iterable[int], keeps_axes: bool) -> int | None:
    """1 or -1 if a reduction leaves just the batch and that axis, and None if it is no pool.

    One axis that is reduced and kept is the mark of a normalisation.
    """
    if rank not in (4, 5) and (rank != 3 or keeps_axes):
        return None
    reduced = sorted(axis % rank for axis in axes)
    if reduced == list(range(2, rank)):
        return 1
    return -1 if reduced == list(range(1, rank - 1)) else None
