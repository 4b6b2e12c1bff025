"""Compiled code that starts quickly: Numba compiles a module once, and llvmlite alone loads it ever after.

To add some, write a module of Numba functions. Its entries are typed by their annotations:

    from sumsq.native import Floats1, entry
    from sumsq.native.compiler import inner

    @inner
    def square(x: float) -> float:
        return x * x

    @entry
    def squares(values: Floats1, out: Floats1) -> None:
        for i in range(len(values)):
            out[i] = square(values[i])

Never import that module, since that loads Numba. Name it, here and in `kernels.MODULES`, and keep a way in
NumPy for when it cannot be had:

    SQUARES = Library("sumsq.somewhere.squares")
    if SQUARES.load():  # or sums.engine.ready(SQUARES, seconds), which spares small jobs the wait
        SQUARES.call("squares", values, out)

- An argument is an int, a float, a bool, or an array such as `Floats2` (`Array` describes others). A last
  parameter of type `Lanes` is filled in for the CPU. The result is an int, a float, a bool or None.
- A call takes its arguments in order or by name, checks each array's type and layout, releases the GIL, and
  costs a few microseconds. Indices are not checked, nor is it whether an array may be written to.
- Numba's runtime is absent, so the caller passes in all memory. Slices are fine; new arrays, `math.ldexp` and
  `math.frexp` are not. A test holds every module of entries to that.
- The cache is keyed by the CPU, the versions, and the source of the module and of all that it imports from
  its own package by `from … import` at the top level.
"""

from sumsq.native.library import Library
from sumsq.native.signatures import (
    Array,
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Ints2,
    Ints3,
    Lanes,
    Mask1,
    entry,
)

__all__ = [
    "Array",
    "Floats1",
    "Floats2",
    "Floats3",
    "Ints1",
    "Ints2",
    "Ints3",
    "Lanes",
    "Library",
    "Mask1",
    "entry",
]
