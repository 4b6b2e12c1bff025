"""Tables of figures as JSON."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Turn a table's columns into a JSON record for each row."""
    return [dict(zip(columns, map(plain, row), strict=True)) for row in zip(*columns.values(), strict=True)]


def plain(value: Any) -> Any:
    """A value as JSON, in which an undefined number is None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value
