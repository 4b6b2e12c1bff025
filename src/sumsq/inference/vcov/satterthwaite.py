"""The degrees of freedom of CR2, for one contrast or for several: Satterthwaite's, and Hotelling's T² (HTZ).

They are those of the Wishart distribution whose total variance is that of CR2's estimate, if the errors are
independent with even variance (Pustejovsky and Tipton). For q contrasts c, with a_g = B_g^(−1/2)·Y_g·c and
the q × q blocks P_gh = a_g'·(I − H)_g·(I − H)_h'·a_h, scaled so that Σ P_gg = I,

    η = q·(q + 1) / Σ (tr(P_gh²) + tr(P_gh)²)

Off the diagonal, P_gh = u_g'·m_h + m_g'·u_h with u = X_g'·a and m = S·u/2 − Y_g'·a. So the sum over all pairs
of clusters comes from the Gram matrix of A = [u m], and takes no more time than there are clusters.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Mask
from sumsq.exact import Exact
from sumsq.exact.codec import Json, float_to, floats_from, floats_to
from sumsq.inference.vcov.cluster_rows import ClusterBlock, CrossY
from sumsq.inference.vcov.covariance import unit_columns
from sumsq.messages import SumsqError
from sumsq.solve.eigen import eigen, gram, orthonormal, product
from sumsq.sums import dot

MAX_TERMS = 16  # of a model whose file holds what any test needs: k⁴ numbers, or up to 700 kB
MAX_DENSE_WIDTH = 256  # columns of A, beyond which those of the levels are kept sparse
MAX_WORK = 3e11  # multiplications in a joint test: some ten seconds
AT_A_TIME = 1 << 18  # entries of A


class Inflated(NamedTuple):
    """A block of clusters, with the contrasts along each axis."""

    block: ClusterBlock
    a: Floats  # [cluster, row, term]
    kept: Floats  # whose Gram matrix is P_gg
    is_remote: Mask  # a is so large that A's Gram matrix would cancel

    def take(self, chosen: slice | Mask) -> "Inflated":
        block = ClusterBlock._make(part[chosen] for part in self.block)
        return Inflated(block, self.a[chosen], self.kept[chosen], self.is_remote[chosen])


class MeatMoments(NamedTuple):
    """All that the degrees of any contrasts depend on: Σ P_gg, and Σ P_gh[a, b]·P_gh[c, d]."""

    first: Floats
    second: Floats

    def of(self, contrasts: Floats) -> float:
        """η for the joint test of some contrasts."""
        if (scaled := _standardized(contrasts, self.first)) is None:
            return math.nan
        span, count = product(scaled, scaled.T), contrasts.shape[1]
        total = np.einsum(
            "abcd,abcd->",
            self.second,
            span[:, None, None, :] * span[:, :, None] + np.multiply.outer(span, span),
        )
        return float(count * (count + 1) / total)

    def of_each(self, contrasts: Floats) -> Floats:
        """η for each of many single contrasts, a column each."""
        size = len(self.first)
        if contrasts.shape[1] * size**2 > AT_A_TIME:
            return np.concatenate(list(map(self.of_each, np.array_split(contrasts, 2, axis=1))))
        pairs = (contrasts[:, None] * contrasts).reshape(size**2, -1)
        second = dot(self.second.reshape(size**2, -1), pairs)  # which rounds alike for any count of them
        with np.errstate(all="ignore"):
            return np.asarray(
                (pairs * self.first.reshape(-1, 1)).sum(axis=0) ** 2 / (pairs * second).sum(axis=0)
            )


def _standardized(contrasts: Floats, first: Floats) -> Floats | None:
    """Contrasts with the same span, for which Σ P_gg = I.

    Returns None if the fit takes all of some direction.
    """
    basis = orthonormal(contrasts)
    (values,), (vectors,) = eigen(product(basis.T, product(first, basis))[None])
    return product(basis, vectors) / np.sqrt(values) if values[0] > 1e-14 * values[-1] + 1e-22 else None


@dataclass(frozen=True, eq=False)
class FromClusters:
    """The degrees of freedom of a fit that still has its clusters."""

    parts: Sequence[Inflated]
    spread: CrossY | None  # None: S is the identity
    is_shared: Mask  # by level. One that lies within a cluster is in no P_gh off the diagonal.
    intercept: bool  # whether the first axis is one, which the summary's F leaves out

    has_every_contrast = True

    def of_terms(self, bread: Exact) -> tuple[float, ...]:
        """η for each coefficient."""
        return tuple(self._worked_out(contrast[:, None]) for contrast in unit_columns(bread.T).T)

    def of(self, contrasts: Floats) -> float:
        """η, for contrasts in whitened coordinates, a column each."""
        return self.moments.of(contrasts) if self.moments else self._worked_out(contrasts)

    def of_each(self, contrasts: Floats) -> Floats:
        if self.moments:
            return self.moments.of_each(contrasts)
        distinct, places = np.unique(contrasts, axis=1, return_inverse=True)
        return np.array([self._worked_out(contrast[:, None]) for contrast in distinct.T])[places.ravel()]

    def state(self) -> dict[str, Any]:
        """What a model file keeps. It holds nothing of any one cluster."""
        overall = math.nan
        if not self.moments:
            with suppress(SumsqError):
                overall = self.of(np.eye(len(self._first))[:, self.intercept :])
        return Recorded(self.moments, (self.intercept, overall)).state()

    @cached_property
    def _first(self) -> Floats:
        """Σ P_gg over the clusters."""
        rows = (part.kept.reshape(-1, part.kept.shape[2]) for part in self.parts)
        return np.asarray(sum(product(kept.T, kept) for kept in rows))

    @cached_property
    def _width(self) -> int:
        """The columns of A for one contrast."""
        return 2 * (self._terms + int(self.is_shared.sum()))

    @cached_property
    def _terms(self) -> int:
        """The columns of X that every cluster has."""
        block = self.parts[0].block
        return int(block.x.shape[2] - block.levels.shape[1])

    @cached_property
    def _count(self) -> int:
        return sum(len(part.a) for part in self.parts)

    @cached_property
    def moments(self) -> MeatMoments | None:
        """The moments that give any contrast's η, if the model has few terms and few shared levels."""
        size = len(self._first)
        if size > MAX_TERMS or self._width > MAX_DENSE_WIDTH:
            return None
        explicit = np.zeros((size**2, size**2))

        def count(blocks: Floats, times: int) -> None:
            flat = blocks.reshape(-1, size**2)
            explicit[:] += times * product(flat.T, flat)

        between = self._gram(np.eye(size), count)
        grams = np.array([between(a, c) for a in range(size) for c in range(size)])
        swapped = np.array(list(map(_halves_swapped, grams)))
        paired = product(grams.reshape(size**2, -1), swapped.reshape(size**2, -1).T)
        return MeatMoments(
            self._first, paired.reshape((size,) * 4).transpose(0, 2, 1, 3) + explicit.reshape((size,) * 4)
        )

    def _worked_out(self, contrasts: Floats) -> float:
        """Work η out from the clusters, for the joint test of some contrasts."""
        size, totals = contrasts.shape[1], list[float]()
        width = min(self._width, 2 * (self._terms + max(part.block.levels.shape[1] for part in self.parts)))
        if size > 1 and self._count * (size * width) ** 2 > 2 * MAX_WORK:
            raise SumsqError.of("fit.cr_large_test", count=size, terms=len(self._first), clusters=self._count)
        if (scaled := _standardized(contrasts, self._first)) is None:
            return math.nan

        def count(blocks: Floats, times: int) -> None:
            totals.append(times * float((blocks * blocks.mT).sum() + (np.einsum("...ii", blocks) ** 2).sum()))

        between = self._gram(scaled, count)
        for s, t in combinations_with_replacement(range(size), 2):
            swapped = _halves_swapped(gram := between(s, t))
            totals.append((1 if s == t else 2) * float((gram * (swapped + swapped.T)).sum()))
        return float(size * (size + 1) / math.fsum(totals))

    def _gram(self, contrasts: Floats, count: Callable[[Floats, int], None]) -> Callable[[int, int], Any]:
        """A_s'·A_t for any two contrasts, over the clusters that are not remote.

        `count` gets the blocks that this leaves out or counts wrongly, with how often each is to be added.
        """
        size, width = contrasts.shape[1], self._width
        remote = [
            self._factors(part.take(part.is_remote), contrasts) for part in self.parts if part.is_remote.any()
        ]
        # With many clusters the Gram matrix of all the contrasts is smaller than A, and else A is.
        whole: Any = 0
        kept = []
        for part in self._stretches(size):
            on_contrasts = product(part.kept, contrasts)
            count(product(on_contrasts.mT, on_contrasts), 1)
            factors = self._factors(part.take(~part.is_remote), contrasts)
            count(factors.own_blocks, -1)
            for far in remote:
                count(blocks := far.with_each(factors), 1)
                count(blocks.mT, 1)
            if self._count > size * width:
                whole = whole + _inner(factors.matrix, factors.matrix)
            else:
                kept.append(factors.matrix)
        for far in remote:
            for other in remote:
                blocks = far.with_each(other)
                count(blocks[~np.eye(len(blocks), dtype=bool)] if other is far else blocks, 1)
        if not kept:
            return lambda s, t: whole[s * width : (s + 1) * width, t * width : (t + 1) * width]
        stacked = _stacked(kept)
        columns = [stacked[:, s * width : (s + 1) * width] for s in range(size)]
        return lambda s, t: _inner(columns[s], columns[t])

    def _stretches(self, contrasts: int) -> Iterator[Inflated]:
        """Yield the clusters in runs whose rows of A fit in cache."""
        for part in self.parts:
            step = 1 + AT_A_TIME // (
                contrasts * max(min(self._width, MAX_DENSE_WIDTH), 2 * part.block.x.shape[2])
            )
            yield from (part.take(slice(start, start + step)) for start in range(0, len(part.a), step))

    def _factors(self, part: Inflated, contrasts: Floats) -> "Factors":
        """Some clusters' rows of A = [u m], for some contrasts."""
        block, terms = part.block, self._terms
        a = product(part.a, contrasts).mT
        u, m = product(a, block.x), -product(a, block.y)
        if self.spread is None:
            m += u / 2
        else:  # what S has between the terms and any level counts wholly with the terms
            m[..., :terms] += product(u[..., :terms], self.spread.terms) / 2
            m[..., :terms] += product(u[..., terms:], self.spread.mixed[block.levels])
            m[..., terms:] += u[..., terms:] * self.spread.levels[block.levels][:, None] / 2
        is_counted = np.hstack([np.ones((len(u), terms), bool), self.is_shared[block.levels]])[:, None]
        places = np.hstack(
            [np.tile(np.arange(terms), (len(u), 1)), terms - 1 + self.is_shared.cumsum()[block.levels]]
        )
        half = product(u * is_counted, m.mT)
        values = np.concatenate([u * is_counted, m * is_counted], axis=2)
        places = np.hstack([places, places + self._width // 2])
        is_dense = self._width <= max(MAX_DENSE_WIDTH, 4 * terms)
        return Factors(_spread_out(values, places, self._width, is_dense), half + half.mT)


class Factors(NamedTuple):
    """Some clusters' rows of A, with the contrasts side by side, and what they would make of P_gg."""

    matrix: Any  # an array, or a sparse one
    own_blocks: Floats

    def with_each(self, others: "Factors") -> Floats:
        """The blocks P_gh between these clusters and some others, as an array [g, h, s, t]."""
        size = self.own_blocks.shape[1]
        left, right = (
            factors.matrix.reshape(-1, factors.matrix.shape[1] // size) for factors in (self, others)
        )
        right = right.tocsr() if hasattr(right, "tocsr") else right
        blocks = _inner(left.T, right[:, _other_half(right.shape[1])].T)
        blocks = blocks.toarray() if hasattr(blocks, "toarray") else blocks
        return np.asarray(
            blocks.reshape(len(self.own_blocks), size, len(others.own_blocks), size).swapaxes(1, 2)
        )


def _spread_out(values: Floats, places: Ints, width: int, is_dense: bool) -> Any:
    """Values by cluster, contrast and own column, as a matrix with a row for each cluster."""
    count, size, columns_each = values.shape
    rows = np.repeat(np.arange(count), size * columns_each)
    columns = (places[:, None] + width * np.arange(size)[:, None]).ravel()
    if is_dense:
        cells = np.bincount(rows * size * width + columns, values.ravel(), count * size * width)
        return cells.reshape(count, size * width).astype(np.float64, copy=False)
    from scipy import sparse

    return sparse.csr_array((values.ravel(), (rows, columns)), (count, size * width))


def _inner(left: Any, right: Any) -> Any:
    """left'·right, for arrays or sparse ones."""
    if not isinstance(left, np.ndarray):
        return left.T @ right
    return gram(left) if left is right else product(left.T, right)


def _stacked(matrices: list[Any]) -> Any:
    if isinstance(matrices[0], np.ndarray):
        return np.vstack(matrices)
    from scipy import sparse

    return sparse.vstack(matrices, "csc")


def _other_half(width: int) -> Ints:
    """The places that take [u m] to [m u]."""
    return np.roll(np.arange(width), width // 2)


def _halves_swapped(gram: Any) -> Any:
    places = _other_half(gram.shape[0])
    return gram[places][:, places]


@dataclass(frozen=True, eq=False)
class Recorded:
    """The degrees of freedom of a saved model: from its `moments`, or else just that of its F."""

    moments: MeatMoments | None

    overall: tuple[int, float]  # the count of leading axes that the summary's F leaves out, and its η

    @property
    def has_every_contrast(self) -> bool:
        return self.moments is not None

    def of(self, contrasts: Floats) -> float:
        if self.moments:
            return self.moments.of(contrasts)
        (size, count), (skipped, degrees) = contrasts.shape, self.overall

        if count == size - skipped and np.abs(contrasts[:skipped]).max(initial=0) < 1e-14:
            return degrees
        raise SumsqError.of("fit.cr_test_needs_rows", most=MAX_TERMS)

    def of_each(self, contrasts: Floats) -> Floats:
        if not self.moments:
            raise SumsqError.of("fit.cr_test_needs_rows", most=MAX_TERMS)
        return self.moments.of_each(contrasts)

    def state(self) -> dict[str, Any]:
        if self.moments:
            return dict(zip(MeatMoments._fields, map(floats_to, self.moments), strict=True))
        return {"overall": float_to(self.overall[1])}


def restore(state: Json, size: int, intercept: bool) -> Recorded:
    moments = None
    if "first" in state:
        moments = MeatMoments(
            floats_from(state["first"], size, size), floats_from(state["second"], *[size] * 4)
        )
    return Recorded(moments, (intercept, float(state.get("overall", math.nan))))
