"""Exact order statistics of more values than memory holds, by narrowing in on their leading bits.

A pass counts the values in a bounded number of buckets. The next looks only into the buckets that hold a
wanted rank. Few distinct values take one pass, and ordinary data two.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats

BUCKETS = 1 << 16


def keys_of(values: Floats) -> Any:
    """Map floats to integers that have the same order. The map is its own inverse."""
    bits = values.view(np.int64)
    return bits ^ ((bits >> 63) & np.int64(2**63 - 1))


@dataclass(frozen=True)
class Histogram:
    """How many keys there are of each value of key >> shift. Whatever the batches, the counts are exact."""

    shift: int
    buckets: Any  # rising
    counts: Any

    @classmethod
    def of(cls, keys: Any, counts: Any = None, shift: int = 0) -> "Histogram":
        """Count some keys, shifting out as many more bits as keeps the buckets few.

        `counts` has each key's frequency, if that is not 1.
        """
        if counts is None:
            keys = np.sort(keys)
        else:
            order = np.argsort(keys, kind="stable")
            keys, counts = keys[order], counts[order]
        # Two neighbours are in different buckets if they differ in a bit that is not shifted out.
        differences, more = (keys[1:] ^ keys[:-1]).view(np.uint64), 0
        if len(differences) > BUCKETS:
            more = int(np.partition(differences, -BUCKETS)[-BUCKETS]).bit_length()
        starts = np.flatnonzero(np.append(len(keys) > 0, differences >> np.uint64(more) != 0))
        totals = np.diff(starts, append=len(keys)) if counts is None else np.add.reduceat(counts, starts)
        return cls(shift + more, keys[starts] >> more, totals)

    def __add__(self, other: "Histogram") -> "Histogram":
        shift = max(self.shift, other.shift)
        keys = np.concatenate([side.buckets >> (shift - side.shift) for side in (self, other)])
        return Histogram.of(keys, np.concatenate([self.counts, other.counts]), shift)


class Search(NamedTuple):
    """Where some ranks are known to lie. Ranks count from 0."""

    shift: int
    buckets: Any  # that hold them
    places: Mapping[int, int]  # for each: its rank among the keys in all those buckets
    values: Mapping[int, float] | None  # at each, once a bucket is a single value

    @classmethod
    def within(cls, histogram: Histogram, places: Mapping[int, int]) -> "Search":
        """Narrow some ranks down to their buckets of a histogram.

        `places` has each rank's place among the keys that were counted.
        """
        ends = np.cumsum(histogram.counts)
        bucket_of = {rank: int(np.searchsorted(ends, place, "right")) for rank, place in places.items()}
        wanted = sorted(set(bucket_of.values()))
        kept = dict(zip(wanted, np.cumsum(histogram.counts[wanted]).tolist(), strict=True))
        new_places = {rank: places[rank] - int(ends[at]) + kept[at] for rank, at in bucket_of.items()}
        values = None
        if not histogram.shift:
            bucket_values = keys_of(histogram.buckets).view(np.float64)
            values = {rank: float(bucket_values[at]) for rank, at in bucket_of.items()}
        return cls(histogram.shift, histogram.buckets[wanted], new_places, values)

    def histogram(self, keys: Any, counts: Any) -> Histogram:
        """The histogram of a batch's keys in the buckets."""
        inside = np.isin(keys >> self.shift, self.buckets, kind="sort")
        return Histogram.of(keys[inside], None if counts is None else counts[inside])
