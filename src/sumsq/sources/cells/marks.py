"""Marks for missing, such as -99, among values that have their types already."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sumsq.columns import Labels, Numbers
from sumsq.sources.batch import Kind
from sumsq.sources.cells.values import label, labelled


def numbers_without(numbers: Numbers, marks: Collection[str], kind: Kind) -> Numbers:
    """The numbers, with NaN for those that one of the marks stands for."""
    codes = np.array([code for mark in marks if (code := _value(mark, kind)) is not None], np.float64)
    if numbers.stored == "float32":  # its -99.9 is not float64's
        with np.errstate(over="ignore"):
            codes = codes.astype(np.float32)
    first = np.where(np.isin(numbers.rounded(), codes), np.nan, numbers.parts[0])
    return replace(numbers, parts=(first, *numbers.parts[1:]))


def labels_without(labels: Labels, marks: Collection[str]) -> Labels:
    """The labels, with the levels that are marks made missing."""
    absent = {*marks, *(label(_value(mark, "number")) for mark in marks)}
    levels = [None if level.strip() in absent else level for level in labels.levels]
    return labelled(labels.codes, levels, labels.declared)


def _value(mark: str, kind: Kind) -> float | None:
    """The number, date or duration that a mark spells, if it spells one."""
    if kind == "number":
        with suppress(ValueError):
            return float(mark)
        return None
    from sumsq.sources.text.notation.dates import duration, moment

    if kind == "duration":
        return duration(mark)
    return date.readings.get("") if (date := moment(mark, compact=True)) else None
