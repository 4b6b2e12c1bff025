"""Exact numbers and floats as JSON values, and back.

Reading checks every type: a file is data, never code.
"""

import base64
import math
from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from sumsq.columns import Floats
from sumsq.exact.rational import Exact

Json: TypeAlias = Mapping[str, Any]
Value = TypeVar("Value")


def typed(kind: type[Value], value: Any) -> Value:
    """Check that a value from a file is of exactly this type."""
    if type(value) is not kind:
        raise TypeError(f"a {kind.__name__} is needed")
    return value


def texts(values: Any) -> tuple[str, ...]:
    """Check that a value from a file is a list of strings."""
    return tuple(typed(str, text) for text in typed(list, values))


def float_to(value: float) -> float | str:
    """Encode a float. Strict JSON has no NaN or infinity, so those are text."""
    return value if math.isfinite(value) else str(value)


def floats_to(values: Floats) -> str:
    """Encode many floats, as base64 of little-endian float64."""
    return base64.b64encode(values.astype("<f8").tobytes()).decode()


def floats_from(text: str, *shape: int) -> Floats:
    return np.frombuffer(base64.b64decode(text), "<f8").reshape(shape).astype(np.float64)


def exact_to(values: Exact) -> Json:
    """Encode rationals. Their integers are hexadecimal text, which every JSON reader leaves whole."""
    common = math.gcd(values.denominator, *values.numerators.ravel())
    return {
        "shape": list(values.shape),
        "numerators": [f"{numerator // common:x}" for numerator in values.numerators.ravel()],
        "denominator": f"{values.denominator // common:x}",
    }


def exact_from(saved: Json) -> Exact:
    """Decode what `exact_to` wrote."""
    numerators = np.array([int(digits, 16) for digits in saved["numerators"]], dtype=object)
    if (denominator := int(saved["denominator"], 16)) <= 0:
        raise ValueError("a denominator is not positive")
    return Exact(numerators.reshape(saved["shape"]), denominator)
