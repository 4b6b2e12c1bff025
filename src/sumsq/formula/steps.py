"""One step of a time column, as a model keeps it and a summary names it."""

import re
from typing import Any, NamedTuple

from sumsq.columns import DAY, SECOND
from sumsq.messages import Message, SumsqError

UNITS = ("number", "ns", "day", "week", "month", "half", "third", "quarter", "week of year")
WEEKMASK = re.compile(r"(?=.*1)[01]{7}")  # the days that count, from Monday on, as NumPy writes them
WEEKMASKS = {"weekday": "1111100", "workday": "1111001"}  # those that have names
NAMED_LENGTHS = {
    "month": {"year": 12, "quarter": 3, "month": 1},
    "day": {"week": 7, "day": 1},
    "week of year": {"week": 1},
    "ns": {"day": DAY, "hour": 3600 * SECOND, "minute": 60 * SECOND, "second": SECOND, "nanosecond": 1},
}


class TimeStep(NamedTuple):
    """So many of a unit, which is one of `UNITS` or a `WEEKMASK`.

    Under any unit but "number", a column of numbers holds codes of the calendar, such as 202401 or 20240131.
    """

    unit: str = "number"
    size: float = 1

    @property
    def name(self) -> Message:
        if self.unit == "number":
            return Message("time.step.number", size=f"{self.size:.6g}")
        if self.unit not in (*UNITS, *WEEKMASKS.values()):
            days = tuple(Message(f"time.day.{day}") for day, counts in enumerate(self.unit) if counts == "1")
            return Message("time.step.some_days", count=int(self.size), days=days)
        unit = next((name for name, mask in WEEKMASKS.items() if mask == self.unit), self.unit)
        lengths = NAMED_LENGTHS.get(unit, {unit: 1})
        name = next(name for name, length in lengths.items() if not self.size % length)
        return Message(f"time.step.{name}", count=int(self.size) // lengths[name])


def step_from(saved: Any) -> TimeStep | None:
    """The step that a model file holds as a list, if it holds one."""
    if saved is None:
        return None
    unit, size = saved
    unit = WEEKMASKS.get(unit, unit)
    is_known = unit in UNITS or WEEKMASK.fullmatch(unit)
    if not is_known or not 0 < size < 2**63 or (unit != "number" and size != int(size)):
        raise SumsqError.of("storage.invalid", part="step")
    return TimeStep(unit, size)
