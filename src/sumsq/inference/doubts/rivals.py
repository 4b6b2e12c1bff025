"""Whether a finding has a rival: that its term does nothing, and the errors are not as they were taken to be.

Few rows seldom prove a trouble, since the term has taken from the residuals what would show it. So the term
is put back, and two accounts are weighed by their normal likelihoods: the term under the errors that are
allowed for, and no term under errors of another shape.

A shape gives a variance to each of some coordinates in which the errors are independent: the rows themselves
for uneven variance, and a series' cosine transform for errors that follow one another.
"""

from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Mask

TINY = np.finfo(float).tiny
PERSISTENCES = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.87, 0.93, 0.97])  # of an AR(1)
WALKS = 14  # ratios of a random walk's steps to the noise over it
OWN_PAST = 0.6  # a correlation. That of a lagged response is over 0.7, and that of other terms near 0.
FLOORS = np.array([1, 0.5, 0.25, 0.1, 0.03])  # c, for a spread in proportion to c + s, as s runs from 0 to 1
FLARES = np.array([0.3, 1, 3])  # a, for a variance in proportion to 1 + a·x̃²


class Rival(NamedTuple):
    """For each term: the log likelihood that the errors' shape gains, and that the term gains instead."""

    gain_of_shape: Floats
    gain_of_term: Floats
    inflation: Floats  # how many times too small the term's variance is, if the rival is right


class Account(NamedTuple):
    """For each term: the log likelihood under the best of some shapes, and the variance of Σ x̃·e under it."""

    likelihood: Floats
    variance: Floats

    @classmethod
    def best(cls, likelihoods: Floats, variances: Floats) -> "Account":
        """Choose among shapes, which are the columns."""
        at = np.arange(len(likelihoods)), likelihoods.argmax(axis=1)
        return cls(likelihoods[at], variances[at])


def _rival(allowed: Account, with_term: Account, other: Account) -> Rival:
    of_shape, of_term = (account.likelihood - allowed.likelihood for account in (other, with_term))
    floor = TINY + other.variance * 1e-100
    return Rival(of_shape, of_term, other.variance / np.maximum(with_term.variance, floor))


def _restored(terms: Floats, residuals: Floats, t: Floats) -> Floats:
    """The residuals with each term put back, so that it has the given t: a row for each term."""
    squares = np.maximum((terms**2).sum(axis=1), TINY)
    slopes = t * np.sqrt(residuals @ residuals / max(len(residuals) - 2, 1) / squares)
    return np.asarray(residuals + slopes[:, None] * terms)


def has_lingering_rival(terms: Floats, residuals: Floats) -> Mask:
    """Which terms errors that follow one another could stand in for.

    Not one that is mostly its mean, which has no cosines. Nor the response's own past, which is such errors
    under another name, and whose steps follow the residuals before them.
    """
    steps, earlier = np.diff(terms), residuals[:-1]
    sizes = np.sqrt((steps**2).sum(axis=1) * (earlier @ earlier))
    return np.asarray((terms.var(axis=1) > terms.mean(axis=1) ** 2) & (steps @ earlier < OWN_PAST * sizes))


def lingering(terms: Floats, residuals: Floats, t: Floats) -> tuple[Rival, Rival]:
    """The rivals in one series: to independent errors, and to errors that allow for an AR(1).

    The first is an AR(1) or a random walk under noise, and the second such a walk.
    """
    n = len(residuals)
    x, y = _cosines(terms), _cosines(_restored(terms, residuals, t))
    # Taking differences multiplies each cosine's variance by this.
    steps = 2 - 2 * np.cos(np.pi * np.arange(1, n) / n)
    autoregressions = 1 / ((1 - PERSISTENCES[:, None]) ** 2 + PERSISTENCES[:, None] * steps)
    # The faintest walk adds to the slowest cosine thrice the noise's variance.
    walks = 1 + np.geomspace(3 * steps[0], 30, WALKS)[:, None] / steps
    shapes = np.vstack([autoregressions, walks])
    xx, xy, yy = (product @ (1 / shapes).T for product in (x * x, x * y, y * y))
    volumes, spreads = np.log(shapes).sum(axis=1), (x * x) @ shapes.T

    def account(chosen: slice, squares: Floats) -> Account:
        scales = np.maximum(squares, TINY) / (n - 1)
        return Account.best(
            -(volumes + (n - 1) * np.log(scales))[:, chosen] / 2, (scales * spreads)[:, chosen]
        )

    def against(allowed: slice, others: slice) -> Rival:
        left = yy - xy**2 / np.maximum(xx, TINY)
        return _rival(account(allowed, yy), account(allowed, left), account(others, yy))

    count = len(PERSISTENCES)
    return against(slice(1), slice(1, None)), against(slice(count), slice(count, None))


def _cosines(series: Floats) -> Floats:
    """Each row's discrete cosine transform but for its mean, from the Fourier transform with its mirror."""
    n = series.shape[1]
    mirrored = np.fft.rfft(np.hstack([series, series[:, ::-1]]))[:, 1:n]
    return np.asarray((mirrored * np.exp(-0.5j * np.pi * np.arange(1, n) / n)).real)


def spreading(terms: Floats, residuals: Floats, t: Floats) -> Rival:
    """The rival to even variance: a spread that grows towards a term's far end, or towards both its ends."""
    n, y = len(residuals), _restored(terms, residuals, t)[:, None]
    x = terms / np.sqrt(np.maximum((terms**2).mean(axis=1, keepdims=True), TINY))
    outward = x * np.where((x**3).sum(axis=1, keepdims=True) < 0, -1, 1)
    s = (outward - outward.min(axis=1, keepdims=True)) / np.maximum(np.ptp(x, axis=1, keepdims=True), TINY)

    def account(shapes: Floats, errors: Floats) -> Account:
        """The axes are terms, shapes and rows. Each shape has its own mean, and a restricted likelihood."""
        weights = (1 / shapes).sum(axis=2)
        means = (errors / shapes).sum(axis=2) / weights
        scales = np.maximum(((errors - means[..., None]) ** 2 / shapes).sum(axis=2), TINY) / (n - 1)
        deviances = np.log(shapes).sum(axis=2) + np.log(weights) + (n - 1) * np.log(scales)
        return Account.best(-deviances / 2, scales * (shapes * x[:, None] ** 2).sum(axis=2))

    growing, flaring = (s[:, None] + FLOORS[:, None]) ** 2, 1 + FLARES[:, None] * x[:, None] ** 2
    even = np.ones_like(y)
    return _rival(
        account(even, y), account(even, even * residuals), account(np.hstack([growing, flaring]), y)
    )
