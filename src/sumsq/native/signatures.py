"""The types that cross between Python and compiled code, and the call that checks them."""

import ctypes
from collections.abc import Callable
from itertools import islice
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from sumsq.columns import Floats, Ints, Mask

Function = TypeVar("Function", bound=Callable[..., Any])


class Array(NamedTuple):
    """What an entry asks of an array. It is in C order, unless it may be `strided`."""

    dtype: str
    ndim: int
    strided: bool = False


Floats1: TypeAlias = Annotated[Floats, Array("float64", 1)]
Floats2: TypeAlias = Annotated[Floats, Array("float64", 2)]
Floats3: TypeAlias = Annotated[Floats, Array("float64", 3)]
Ints1: TypeAlias = Annotated[Ints, Array("int64", 1)]
Ints2: TypeAlias = Annotated[Ints, Array("int64", 2)]
Ints3: TypeAlias = Annotated[Ints, Array("int64", 3)]
Mask1: TypeAlias = Annotated[Mask, Array("bool", 1)]
Lanes: TypeAlias = tuple[int, ...]  # only its length counts, which is known when compiling

SCALARS: dict[str, Any] = {"int": ctypes.c_int64, "bool": ctypes.c_int64, "float": ctypes.c_double}
RESULTS: dict[str, Any] = {"int": ctypes.c_int64, "bool": ctypes.c_bool, "float": ctypes.c_double}


class Signature(NamedTuple):
    result: str  # "int", "float", "bool" or "None"
    parameters: dict[str, str | Array]  # the type of each, by its name


def entry(function: Function) -> Function:
    """Mark a function as one that Python may call through a `Library`."""
    vars(function)["is_entry"] = True
    return function


def bind(name: str, address: int, signature: Signature) -> Callable[..., Any]:
    """Wrap the entry at an address in a Python function that checks its arrays' types and layouts."""
    kinds, result = list(signature.parameters.values()), RESULTS.get(signature.result, ctypes.c_int64)
    passed = [SCALARS[kind] if isinstance(kind, str) else ctypes.py_object for kind in kinds]
    function = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.POINTER(result), *passed)(address)
    arrays = [(i, np.dtype(k[0]), k[1], k[2]) for i, k in enumerate(kinds) if not isinstance(k, str)]

    def call(*arguments: Any, **named: Any) -> Any:
        if named:
            arguments += tuple(map(named.pop, islice(signature.parameters, len(arguments), None)))
        if named or len(arguments) != len(kinds):
            raise TypeError(f"{name} takes {len(kinds)} arguments")
        for i, dtype, ndim, strided in arrays:
            given = arguments[i]
            if not (
                isinstance(given, np.ndarray)
                and given.dtype == dtype
                and given.ndim == ndim
                and (strided or given.flags.c_contiguous)
            ):
                raise TypeError(f"argument {i} of {name} must be {kinds[i]}")
        returned = result()
        if function(returned, *arguments):
            raise RuntimeError(f"{name} raised an exception")
        return None if signature.result == "None" else returned.value

    return call
