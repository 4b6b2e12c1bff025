"""What the compiled kernels and their callers agree on. `kernels.digits` explains the terms."""

from sumsq.exact.limbs import BITS as BITS

SLAB = 3 * BITS
STEPS = 64  # vectors in a block of rows
GAP = 8  # a cache line between slots keeps them out of each other's cache sets
SAFE = 700  # with a top within 2^±700, each unit in a guessed window and its inverse are normal numbers
PLANE_ROWS = 136  # in a block of a float64 product: an odd count of cache lines, which spreads over the sets
OUTSIDE = -1  # a value is outside its window, or not finite

# Which sums of left_i·right_j are wanted: all; those with i ≤ j, where both sides are the same columns; and
# those with i ≤ j, where the left side is the right one times a weight.
RECTANGULAR, SYMMETRIC, TRIANGULAR = range(3)

CUT, ADD, MULTIPLY = range(3)
# The fields of a node. A and B are its operands, or A is the `id` of an array. The array's values are cut
# as if TOP were their column's top. FIRST ≤ s ≤ LAST is the window, and slab s is in slot ORIGIN + s.
# Slot 0 is for scratch: its first row stays zero, to pad tiles.
OPERATION, A, B, TOP, FIRST, LAST, ORIGIN = range(7)
