"""Turns labelled numeric columns into exact sums that add and subtract. Knows nothing of files."""

from sumsq.sums.checksum import Checksum, checksum
from sumsq.sums.engine import dot, foresee, outside
from sumsq.sums.keyed import Keyed, cells, totals_by
from sumsq.sums.keys import Key, Keys
from sumsq.sums.products import cross, survey, total_of
from sumsq.sums.sums import Sums, on_labels

__all__ = [
    "Checksum",
    "Key",
    "Keyed",
    "Keys",
    "Sums",
    "cells",
    "checksum",
    "cross",
    "dot",
    "foresee",
    "on_labels",
    "outside",
    "survey",
    "total_of",
    "totals_by",
]
