import pytest

from sumsq import SumsqError
from sumsq.passes import threads


def test_results_add_in_order_with_few_items_in_flight(monkeypatch):
    monkeypatch.setenv("SUMSQ_THREADS", "3")
    drawn = []

    def items():
        for i in range(50):
            drawn.append(i)
            yield i

    assert max(len(drawn) - i for i in threads.mapped(lambda i: i, items())) <= 4
    assert threads.total(lambda i: (i,) if i % 2 else None, range(50)) == tuple(range(1, 50, 2))


def test_the_first_failure_is_the_one_raised():
    def job(i):
        if i > 3:
            raise SumsqError(f"batch {i}")
        return i

    with pytest.raises(SumsqError, match="batch 4"):
        threads.total(job, range(50))


def test_a_bad_thread_count(monkeypatch):
    monkeypatch.setenv("SUMSQ_THREADS", "many")
    with pytest.raises(SumsqError, match="SUMSQ_THREADS"):
        threads.total(int, range(5))
