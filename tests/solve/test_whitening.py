"""The ways for wide matrices, against Python's own integers and Gram–Schmidt in them."""

import random
from fractions import Fraction

import numpy as np
import pytest

from sumsq.exact import Exact
from sumsq.exact.fixed_point import FixedPoint
from sumsq.exact.packed import leading, packed
from sumsq.solve.normal.orthogonalize import MAX_WHITENING_ERROR, GramSchmidt, orthogonalize
from sumsq.solve.normal.whitening import wide_root


def gram_of(kind, size=52):
    x = np.random.default_rng(1).normal(size=(3 * size, size))
    x[:, 0] = 1
    if kind == "timestamp":
        x[:, 5] = 1.7e9 + 30 * x[:, 5]
    elif kind == "offsets":
        x[:, 1:] += 1e4
    elif kind == "scales":
        x *= np.logspace(-60, 60, size)
    elif kind == "dummies":
        x[:, 1:] = np.arange(3 * size)[:, None] % size == np.arange(1, size)
    elif kind == "alias":
        x[:, 7] = 2 * x[:, 3]
    return Exact.of_floats(x).T @ Exact.of_floats(x)


def true_error(gram, root):
    return np.linalg.norm((root.T @ gram @ root - Exact.identity(root.shape[1])).floats(), 2)


@pytest.mark.parametrize("per", [1, 2, 7])
@pytest.mark.parametrize("kind", ["plain", "timestamp", "offsets", "scales", "dummies"])
def test_the_root_is_triangular_and_whitens(kind, per):
    gram = gram_of(kind)
    gram = gram.per(gram.denominator * per)
    root, bound = wide_root(gram)
    assert not np.tril(root.numerators, -1).any() and (root.diagonal().numerators > 0).all()
    assert true_error(gram, root) <= bound <= MAX_WHITENING_ERROR


@pytest.mark.parametrize("size", [8, 30])
@pytest.mark.parametrize("kind", ["plain", "timestamp", "offsets", "scales", "dummies", "alias"])
def test_every_root_carries_a_bound_on_its_true_error(kind, size):
    gram = gram_of(kind, size) * Fraction(1, 7)
    whitening = orthogonalize(gram)
    assert true_error(gram, whitening.r_inverse) <= whitening.whitening_error <= MAX_WHITENING_ERROR


@pytest.mark.parametrize("denominator", [1, 2, 3])
def test_a_root_of_few_digits_is_scaled_without_loss(denominator):
    gram = Exact(np.eye(30, dtype=object) * 4, denominator)
    root, bound = wide_root(gram)
    assert true_error(gram, root) <= bound <= MAX_WHITENING_ERROR


def test_a_root_that_fails_its_check_is_worked_out_in_more_bits(monkeypatch):
    block, tried = GramSchmidt.block, set()

    def spoiled(self, start, schur, vectors):
        tried.add(self.bits)
        root = block(self, start, schur, vectors)
        return root + (root >> 100) if self.bits == 320 and len(schur) == 8 else root

    monkeypatch.setattr(GramSchmidt, "block", spoiled)
    gram = gram_of("plain", 8)
    assert true_error(gram, orthogonalize(gram).r_inverse) <= MAX_WHITENING_ERROR
    assert tried == {320, 640}


def test_an_alias_is_left_to_gram_schmidt():
    assert wide_root(gram := gram_of("alias")) is None
    assert list(orthogonalize(gram).aliases) == [7]


def test_a_matrix_that_is_not_positive_has_no_root():
    entries = np.eye(30, dtype=object) * 10 + 1
    entries[3, 3] = -5
    assert wide_root(Exact(entries)) is None


def test_a_rule_decides_as_in_gram_schmidt():
    def rule(relation, size):
        return abs(relation.at(0)) > 100 * size

    gram = gram_of("timestamp")
    found = orthogonalize(gram, rule)
    assert list(found.aliases) == [5]
    assert found.estimable == GramSchmidt(gram, FixedPoint.of(gram, 320), rule).run().estimable


def integers(count, seed):
    draw = random.Random(seed)
    edges = [
        sign * ((2**53 + 1 << shift) + odd) for sign in (1, -1) for shift in (0, 11, 75) for odd in (0, 1)
    ]
    drawn = (draw.getrandbits(draw.randrange(191)) * draw.choice([1, -1]) for _ in range(count - 15))
    return np.array([*edges, 0, -(2**191), 2**191 - 1, *drawn], object)


def test_words_round_as_integers_do():
    values = integers(2000, 1)
    words = packed(Exact(values))
    assert np.ldexp(*leading(words.words[words.index])).tolist() == list(map(float, values))


def test_words_multiply_a_vector_as_integers_do():
    matrix, vector = integers(7000, 2).reshape(70, 100), integers(100, 3)
    found = packed(Exact(matrix, 3)) @ Exact(vector, 5)
    assert (found.numerators.tolist(), found.denominator) == (matrix.dot(vector).tolist(), 15)


def test_a_matrix_that_rounding_left_unsymmetric_is_read_by_its_upper_triangle():
    upper = [[2, 1], [1, 3]]
    root = orthogonalize(Exact.of([[2, 1], [1 + Fraction(1, 2**52), 3]])).r_inverse
    assert (root.T @ Exact.of(upper) @ root).floats() == pytest.approx(np.eye(2), abs=1e-40)
