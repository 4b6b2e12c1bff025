"""Holds seeded combinations of estimators, formulas, options and sources to the invariants of the manual.

    SUMSQ_COMBINATIONS=2000 pytest tests/combinations                      # a long run
    SUMSQ_COMBINATIONS=1 SUMSQ_FIRST_SEED=137 pytest tests/combinations    # one seed again

`combinations.cases.draw_case(137)` gives that case, with its table. A new feature changes the draws.
"""

import os
import tempfile
import traceback

import pytest
from combinations.cases import draw_case
from combinations.features import (
    AXES,
    GROUPS_REFUSED_ON_A_CLUSTER,
    NOT_DRAWN,
    REFUSED,
    REFUSED_ON_A_CLUSTER,
    TERMS,
    clashes,
)
from combinations.invariants import INVARIANTS
from combinations.sources import SOURCES
from combinations.trials import Trial, UnfitRows
from distributed import Client, LocalCluster

import sumsq

DEFAULT_COUNT = 55
CLUSTER_STRIDE = 4  # a fit on a cluster costs several on one machine, so only every fourth seed goes there
FIRST_SEED = int(os.environ.get("SUMSQ_FIRST_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("SUMSQ_COMBINATIONS", DEFAULT_COUNT)))
ENOUGH_TO_COUNT = len(SEEDS) >= DEFAULT_COUNT
FEATURES = [feature for axis in [*AXES, TERMS] for feature in axis]
FEATURE_NAMES = {feature.name for feature in FEATURES if not clashes(feature.tags, REFUSED)}

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


@pytest.fixture(autouse=True)
def no_compiling_in_a_short_run(monkeypatch):
    """Compiling every kernel takes longer than the short run itself. Those in the cache still serve."""
    if len(SEEDS) <= DEFAULT_COUNT:
        monkeypatch.setattr("sumsq.sums.engine.COMPILING_SECONDS", float("inf"))


@pytest.fixture(scope="module")
def scheduler():
    loopback = "127.0.0.1:0"
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=loopback,
            worker_dashboard_address=loopback,
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def count_checked(check, cases):
    """Runs `check` on every case, and fails at the end with all the cases that did."""
    failures, n_checked = [], 0
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            try:
                check(case, folder)
                n_checked += 1
            except UnfitRows:
                pass
            except (Exception, pytest.fail.Exception) as error:
                failures.append((case, error))
    if failures:
        reports = [
            f"{case}\n    {''.join(traceback.format_exception_only(error))}" for case, error in failures
        ]
        raise AssertionError(f"{len(failures)} cases failed\n{''.join(reports)}") from failures[0][1]
    return n_checked


@pytest.mark.parametrize("name", INVARIANTS)
def test_invariant(name, request):
    invariant = INVARIANTS[name]
    scheduler = request.getfixturevalue("scheduler") if invariant.on_cluster else None
    seeds = [seed for seed in SEEDS if seed % CLUSTER_STRIDE == 0] if invariant.on_cluster else SEEDS
    cases = filter(invariant.applies, map(draw_case, seeds))
    n_checked = count_checked(lambda case, folder: invariant.check(Trial(case, folder, scheduler)), cases)
    if ENOUGH_TO_COUNT:
        assert n_checked >= invariant.least_share * len(seeds)


def test_refused_combinations_raise():
    def check(case, folder):
        with pytest.raises(sumsq.SumsqError):
            case.fit(case.table)

    assert count_checked(check, (draw_case(seed, refused=True) for seed in SEEDS)) == len(SEEDS)


@pytest.mark.skipif(not ENOUGH_TO_COUNT, reason="too few seeds")
def test_the_seeds_draw_every_source_and_most_features():
    cases = [draw_case(seed) for seed in SEEDS]
    assert {case.source.name for case in cases} == {source.name for source in SOURCES}
    never_drawn = FEATURE_NAMES.difference(*(case.tags for case in cases))
    assert len(never_drawn) <= len(FEATURE_NAMES) * 0.15, never_drawn


def test_rules_name_only_tags_that_exist():
    """A misspelt tag would silently switch its rule off."""
    named = [REFUSED_ON_A_CLUSTER, GROUPS_REFUSED_ON_A_CLUSTER, *(source.cannot_hold for source in SOURCES)]
    named += [{tag, *others} for rules in (REFUSED, NOT_DRAWN) for tag, others in rules.items()]
    named += [invariant.needs | invariant.unless for invariant in INVARIANTS.values()]
    assert set().union(*named) <= set().union(*(feature.tags for feature in FEATURES))
