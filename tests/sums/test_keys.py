"""Keys held as integer codes behave as tuples of text do."""

import numpy as np
import pytest

from sumsq.columns import Labels, Numerals, factorized, numeral
from sumsq.exact.limb_products import cross, gram
from sumsq.exact.limbs import Limbs, table
from sumsq.sources.cells.values import NumpyValues, to_labels
from sumsq.sums import Keys
from sumsq.sums.checksum import of_labels

EDGES = np.array([-(2**63), -1, 0, 7, 10**15, 2**63 - 1])


def column(rng, n, as_text):
    labels = to_labels(NumpyValues(rng.choice(EDGES if rng.random() < 0.5 else np.arange(-3, 9), n), None))
    if not as_text:
        return labels
    order = rng.permutation(len(labels.levels))
    return Labels(np.argsort(order)[labels.codes], tuple(labels.levels[at] for at in order))


def spelled(columns):
    return list(zip(*([each.levels[code] for code in each.codes] for each in columns), strict=True))


@pytest.mark.parametrize("seed", range(24))
def test_keys_against_tuples_of_text(seed):
    rng, width = np.random.default_rng(seed), 1 + seed % 3
    a, b = ([column(rng, n, rng.random() < 0.4) for _ in range(width)] for n in (12, 30))
    (places, ours), (_, theirs) = Keys.among(a, 12), Keys.among(b, 30)
    assert [list(ours)[at] for at in places] == spelled(a)
    assert ours.find(b).tolist() == [ours.get(key, -1) for key in spelled(b)]
    both, here, there = ours.union(theirs)
    assert sorted(both) == sorted({*spelled(a), *spelled(b)})
    assert (here.tolist(), there.tolist()) == ([both[key] for key in ours], [both[key] for key in theirs])
    keys, order = both.sorted()
    assert list(keys) == [list(both)[at] for at in order] == sorted(both, key=lambda key: list(map(int, key)))


def test_only_the_usual_spelling_is_a_numeral():
    assert [numeral(text) for text in ("7", "-7", "0", str(2**63 - 1))] == [7, -7, 0, 2**63 - 1]
    assert {numeral(text) for text in ("07", "-0", "+7", "7.0", " 7", "７", "", "-", "²", str(2**63))} == {
        None
    }


def test_whole_floats_are_numerals_and_check_as_their_text_does():
    labels = to_labels(NumpyValues(np.array([3, np.nan, -0.0, 3, 12]), None))
    assert isinstance(labels.levels, Numerals)
    assert (labels.codes.tolist(), list(labels.levels)) == ([1, -1, 0, 1, 2], ["0", "3", "12"])
    assert of_labels(labels) == of_labels(Labels(np.array([0, -1, 2, 0, 1]), ("3", "12", "0")))
    assert of_labels(labels) != of_labels(Labels(np.array([0, -1, 1, 0, 2]), ("3", "12", "0")))


@pytest.mark.parametrize("spread", [1, 5, 10**12])
@pytest.mark.parametrize("runs", [False, True])
def test_factorizing_equals_sorting(spread, runs):
    values = np.random.default_rng(0).integers(-50, 50, (2, 100)) * spread
    values = (np.sort(values) if runs else values).ravel()
    assert all(map(np.array_equal, factorized(values), np.unique(values, return_inverse=True)[::-1]))


@pytest.mark.parametrize("count", [1, 700, 17_000])
def test_products_of_limbs_equal_those_of_integers(count):
    rng = np.random.default_rng(count)
    columns = [Limbs(rng.integers(-(2**40), 2**40, (3, count)), -2), Limbs(np.full((1, count), -(2**22)), 1)]
    columns.append(Limbs(rng.integers(0, 3, (1, count)), 0))
    values, half = table(columns), (count + 1) // 2
    assert cross(columns, columns[:2]).fractions() == (values.T @ values[:, :2]).fractions()
    expected = values[:half].T @ values[:half] * 3**90 + values[half:].T @ values[half:] * 5
    assert gram(columns, [half, count], [3**90, 5]).fractions() == expected.fractions()
