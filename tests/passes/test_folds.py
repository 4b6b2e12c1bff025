import numpy as np
import pytest

import sumsq
from sumsq.passes.folds import FoldPlan, split_mix


def dealt(deal, start, count):
    folds = np.full(count, -1)
    for fold, members in enumerate(deal.members(start, count)):
        folds[members] = fold
    return folds


def splitmix(state):
    state = (state + 1) * 0x9E3779B97F4A7C15 % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


def test_a_seed_deals_the_same_folds_on_every_machine():
    assert split_mix(np.array([0], np.uint64)).tolist() == [0xE220A8397B1DCDAF]  # SplitMix64's first value
    cards = [splitmix(card + splitmix(7)) for card in range(12)]
    expected = [sorted(cards[i // 3 * 3 :][:3]).index(cards[i]) for i in range(12)]
    assert dealt(FoldPlan(3, 7), 0, 12).tolist() == expected


@pytest.mark.parametrize("cuts", [[1], [3, 3, 4], [5, 10, 52], list(range(1, 53))])
def test_batches_change_no_fold(cuts):
    deal, edges = FoldPlan(5, 1), [0, *cuts, 53]
    parts = [dealt(deal, start, count) for start, count in zip(edges, np.diff(edges), strict=False)]
    assert np.concatenate(parts).tolist() == dealt(deal, 0, 53).tolist()


def test_folds_are_even_and_line_up_with_no_period_or_other_seed():
    folds = dealt(FoldPlan(5, 0), 0, 10_002)
    assert sorted(np.bincount(folds)) == [2000, 2000, 2000, 2001, 2001]
    for other in np.arange(10_002) % 5, dealt(FoldPlan(5, 1), 0, 10_002):
        assert np.bincount(5 * folds + other) == pytest.approx(np.full(25, 400), abs=80)


def test_copies_of_a_row_are_dealt_as_if_written_out():
    deal, counts = FoldPlan(4, 2), np.array([1, 9, 2, 4, 1, 1, 23, 3])
    rows, folds = np.arange(8).repeat(counts), dealt(deal, 6, counts.sum())
    assert deal.shares(6, counts).tolist() == [
        np.bincount(rows[folds == f], minlength=8).tolist() for f in range(4)
    ]


def test_few_distinct_rows_still_reach_every_fold():
    fit = sumsq.ridge(x=[0, 1] * 20, y=[0, 1] * 20, alpha=[0.1, 1])
    assert np.bincount(fit.augment()["fold"]).tolist() == [8] * 5


def test_the_rows_are_read_once(monkeypatch, pitfall_a):
    passes, batches = [], sumsq.sources.in_memory.table.ColumnTable.batches
    monkeypatch.setattr(
        "sumsq.sources.in_memory.table.ColumnTable.batches",
        lambda *given: passes.append(1) or batches(*given),
    )
    sumsq.lasso("y ~ x", pitfall_a)
    assert len(passes) == 1


def test_frequencies_beyond_counting_are_refused(pitfall_a):
    with pytest.raises(sumsq.SumsqError, match="too many rows to deal"):
        sumsq.lasso("y ~ x", pitfall_a, freq=[1e19] * 8)
