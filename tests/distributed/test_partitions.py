import json
import os
import pickle
import socket
import subprocess
import sys
from concurrent.futures import CancelledError

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from cluster import away_from, die_once, running, wait_until
from dask import delayed
from distributed import Client, KilledWorker
from scipy import signal
from subsets import quietly

import sumsq
from sumsq.distributed import scheduler, tasks
from sumsq.distributed.scheduler import Scheduler

PARTS = 10  # enough for a tree of two levels
FITS = {
    "categories": ("y ~ x * c + flag + day", {}),
    "robust": ("y ~ x + c", {"vcov": "HC3", "weights": "w"}),
    "clustered": ("y ~ x", {"cluster": ["firm", "c"]}),
    "absorbed": ("y ~ x | firm", {"cluster": "firm"}),
    "several effects": ("y ~ x + c | firm + day^flag", {"cluster": "day", "weights": "w"}),
    "instrumented": ("y ~ flag | firm | x ~ I(x + w) + c", {"cluster": "firm"}),
    "few clusters": ("y ~ x", {"cluster": "c", "vcov": "CR2"}),
    "learned": ("y ~ ns(x, 4) + scale(w) + cut(w, 3)", {"subset": 'c != "b" | flag', "weights": "1/(1 + w)"}),
    "truth values": ("flag ~ x + late", {}),
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running(tmp_path_factory.mktemp("cluster"), workers=2) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def frame():
    rng, i = np.random.default_rng(0), np.arange(2000)
    x = rng.normal(size=len(i))
    y = 1 + 2 * x + rng.normal(size=len(i))
    y[[7, 1234]] = np.nan, 90  # a row to leave out, and an outlier for a note to point at
    columns = {
        "x": x,
        "y": y,
        "w": rng.uniform(size=len(i)),
        "c": np.where(i > 1900, "a", rng.choice(["b", "c"], len(i))),  # the reference comes last
        "flag": rng.uniform(size=len(i)) < 0.5,
        "firm": rng.integers(0, 600, len(i)),
        "day": np.datetime64("2024-01-01", "s") + np.timedelta64(1, "D") * (i % 50),
        "late": np.where(i < 400, np.nan, rng.normal(size=len(i))),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def files(frame, tmp_path_factory):
    """Each has a title above its table, and so a note."""
    paths = [tmp_path_factory.getbasetemp() / f"part{number}.csv" for number in range(PARTS)]
    for number, path in enumerate(paths):
        path.write_text("Readings\n\n" + frame[200 * number : 200 * number + 200].to_csv(index=False))
    return paths


def partitioned(frame):
    whole = dd.from_pandas(frame, npartitions=PARTS)
    return whole.map_partitions(away_from, os.getpid(), meta=whole._meta)


def assert_same(found, local):
    assert found.to_dict() == local.to_dict()
    assert str(found) == str(local)
    assert found.mae == local.mae
    assert found.diagnostics().equals(local.diagnostics())


@pytest.mark.parametrize("case", FITS)
def test_files_give_the_bits_of_a_local_fit(case, cluster, files):
    formula, options = FITS[case]
    found = quietly(sumsq.ols, formula, files, scheduler=cluster.address, **options)
    assert_same(found, quietly(sumsq.ols, formula, files, **options))


@pytest.mark.parametrize("case", FITS)
def test_a_frame_gives_the_bits_of_a_local_fit(case, cluster, frame):
    formula, options = FITS[case]
    with Client(cluster.address):
        found = quietly(sumsq.ols, formula, partitioned(frame), **options)
    assert_same(found, quietly(sumsq.ols, formula, frame, **options))  # though the client is closed by now


def test_groups_and_updates(cluster, files, frame):
    found = quietly(sumsq.by_group, "y ~ x + c", files, by="firm", scheduler=cluster.client)
    assert found.equals(quietly(sumsq.by_group, "y ~ x + c", frame, by="firm"))
    for errors in {"vcov": "HC1"}, {"cluster": "flag"}:
        found = quietly(sumsq.by_group, "y ~ x", files, by="firm", scheduler=cluster.client, **errors)
        assert found.equals(quietly(sumsq.by_group, "y ~ x", frame, by="firm", **errors))
    with Client(cluster.address):
        updated = quietly(sumsq.ols("y ~ x + c", frame[1000:]).update, partitioned(frame[:1000]))
    assert updated.tidy().equals(quietly(sumsq.ols, "y ~ x + c", frame).tidy())


def test_slopes_means_and_scores(cluster, files, frame):
    options = {"formula": "y ~ c * ns(x, df=3)", "data": files, "weights": "w"}
    found, local = quietly(sumsq.ols, **options, scheduler=cluster.address), quietly(sumsq.ols, **options)
    assert found.slopes("x", by="flag").equals(local.slopes("x", by="flag"))
    assert found.means("c").equals(local.means("c")) and found.press == local.press
    assert quietly(local.score, files, scheduler=cluster.address).equals(quietly(local.score, frame))


def test_a_large_job_is_shared(cluster, files, monkeypatch):
    monkeypatch.setattr("sumsq.distributed.partitions.MAX_INLINE_BYTES", 0)
    found = quietly(sumsq.ols, "y ~ x | firm", sumsq.read(files), scheduler=cluster.address)
    assert_same(found, quietly(sumsq.ols, "y ~ x | firm", files))


def test_what_comes_back_does_not_grow_with_the_rows(cluster, monkeypatch):
    sizes, compute = [], Scheduler.compute

    def measured(*arguments):
        sizes.append(len(pickle.dumps(result := compute(*arguments))))
        return result

    monkeypatch.setattr(Scheduler, "compute", measured)
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(100_000, 2)), columns=["x", "y"])
    assert sumsq.ols("y ~ x", partitioned(frame), vcov="HC1", scheduler=cluster.address).mae > 0
    assert 0 < sum(sizes) < 10_000


def test_the_command(cluster, files, run, monkeypatch):
    monkeypatch.chdir(files[0].parent)  # which is not the workers' folder
    for options in (["--json", "--skip", 2], ["--by", "c"]):
        local = run("fit", "y ~ x", "part*.csv", *options)
        assert run("fit", "y ~ x", "part*.csv", *options, "--scheduler", cluster.address) == local
        assert local.code == 0
    assert (
        json.loads(run("fit", "y ~ x", "part*.csv", "--json", "--scheduler", cluster.address).out)["n"]
        == 1999
    )


def test_a_worker_that_is_killed_changes_nothing(cluster, frame, tmp_path):
    whole = dd.from_pandas(frame, npartitions=PARTS)
    doomed = whole.map_partitions(die_once, tmp_path / "died", meta=whole._meta)
    found = quietly(sumsq.ols, "y ~ x + c", doomed, vcov="HC1", scheduler=cluster.address)
    assert_same(found, quietly(sumsq.ols, "y ~ x + c", frame, vcov="HC1"))
    assert (tmp_path / "died").exists()
    wait_until(lambda: len(cluster.client.nthreads()) == 1)
    cluster.add_workers(1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"x,y\n1,2\n2,3\n3,4\nabout 7,5\n", r"bad\.csv, line 5, column 'x'.*on the worker tcp://127"),
        (b"z,y\n1,2\n", r"no column 'x' in .*bad\.csv"),
        (b"PAR1\0 and no more", r"bad\.csv is cut short"),
        (None, r"no file .*bad\.csv"),
    ],
)
def test_a_bad_file_is_named(content, message, cluster, files, tmp_path):
    if content:
        (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(sumsq.SumsqError, match=message):
        sumsq.ols("y ~ x", [*files[:2], tmp_path / "bad.csv"], scheduler=cluster.address)


def test_a_bad_partition_is_named(cluster, frame):
    bad = frame.assign(x=frame.x.mask(frame.index == 605, np.inf))
    with pytest.raises(sumsq.SumsqError, match="partition 3, row 605: column 'x' is infinite"):
        sumsq.ols("y ~ x", partitioned(bad), scheduler=cluster.address)
    with pytest.raises(sumsq.SumsqError, match="needs numbers, but 'c' holds text"):
        sumsq.ols("c ~ x", partitioned(frame), scheduler=cluster.address)


def test_a_file_that_has_changed_leaves_mae_unavailable(cluster, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x,y\n1,2\n2,3\n3,7\n")
    fit = sumsq.ols("y ~ x", path, scheduler=cluster.address)
    path.write_text("x,y\n1,2\n")
    assert np.isnan(fit.mae)
    assert "has changed" in fit.notes[-1]


def test_rows_that_trade_values_give_no_covariance(cluster, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x,y\n1,2\n2,3\n3,7\n4,6\n")
    fit = sumsq.ols("y ~ x", path, scheduler=cluster.address)
    path.write_text("x,y\n1,3\n2,2\n3,7\n4,6\n")
    with pytest.raises(sumsq.SumsqError, match="has changed"):
        fit.with_vcov("HC1")


def test_several_responses_give_the_bits_of_a_local_fit(cluster, files):
    formula = "cbind(y, w) ~ x + c"
    found = quietly(sumsq.ols, formula, files, vcov="HC1", scheduler=cluster.address)
    assert found.tidy().equals(quietly(sumsq.ols, formula, files, vcov="HC1").tidy())


def test_huber_gives_the_bits_of_a_local_fit(cluster, frame):
    with Client(cluster.address):
        found = quietly(sumsq.huber, "y ~ x", partitioned(frame))
    assert found.tidy().equals(quietly(sumsq.huber, "y ~ x", frame).tidy())


def test_driscoll_kraay_gives_the_bits_of_a_local_fit(cluster, frame):
    with Client(cluster.address):
        found = quietly(sumsq.ols, "y ~ x | firm", partitioned(frame), vcov="DK", time="day")
    assert found.tidy().equals(quietly(sumsq.ols, "y ~ x | firm", frame, vcov="DK", time="day").tidy())


def test_what_needs_each_row_is_refused(cluster, frame):
    with Client(cluster.address):
        data = partitioned(frame)
        attempts = [
            lambda: sumsq.ols("w ~ x", data, vcov="HAC"),
            lambda: sumsq.ols("w ~ lag(x)", data),
            lambda: sumsq.ols("w ~ x", data).residuals,
            lambda: sumsq.ols("w ~ x", data, weights=frame.w.to_numpy()),
            lambda: sumsq.rolling("w ~ x", data, 10),
        ]
        for attempt in attempts:
            with pytest.raises(sumsq.SumsqError, match="rows stay on the workers"):
                attempt()


@pytest.mark.parametrize(
    ("source", "message"),
    [("__version__ = '0.0.1'", "has sumsq 0.0.1"), ("raise ImportError", "cannot import sumsq")],
)
def test_a_worker_with_the_wrong_software_is_named(source, message, cluster, files, tmp_path):
    (tmp_path / "sumsq.py").write_text(source)
    before = cluster.client.nthreads()
    [worker] = cluster.add_workers(1, path=tmp_path)
    [address] = cluster.client.nthreads().keys() - before
    try:
        with pytest.raises(sumsq.SumsqError, match=f"worker {address} {message}"):
            sumsq.ols("y ~ x", files, scheduler=cluster.address)
    finally:
        cluster.remove(worker)


def test_a_job_from_another_version_is_not_unpacked():
    with pytest.raises(sumsq.SumsqError, match=r"Install sumsq 0\.0\.1"):
        tasks.on_part(tasks.Parcel(b"", "0.0.1"), list)


def test_a_scheduler_with_no_workers(files, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "DESERTED_SECONDS", 0)
    with running(tmp_path, workers=0) as empty, pytest.raises(sumsq.SumsqError, match="has no workers"):
        sumsq.ols("y ~ x", files, scheduler=empty.address)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (KilledWorker("key", None, 3), "Every worker that read a\\.csv died"),
        (CancelledError(), "stopped, or cancelled"),
        (KeyError("price"), r"could not finish a pass \(KeyError: 'price'\)"),
    ],
)
def test_other_failures_are_explained(failure, message):
    def fail():
        raise failure

    with pytest.raises(sumsq.SumsqError, match=message):
        Scheduler(None).compute(delayed(fail)(), {"key": "a.csv"}.get)


def test_a_worker_is_no_scheduler(cluster, files):
    with pytest.raises(sumsq.SumsqError, match="Cannot reach a Dask scheduler"):
        sumsq.ols("y ~ x", files, scheduler=min(cluster.client.nthreads()))


@pytest.mark.parametrize("listening", [False, True])
def test_an_unreachable_scheduler_is_named(listening, files, run, monkeypatch):
    monkeypatch.setattr(scheduler, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if listening:
            deaf.listen()
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        code, _, error = run("fit", "y ~ x", *files, "--scheduler", address)
    assert code == 2
    assert f"Cannot reach a Dask scheduler at {address}" in error


@pytest.mark.parametrize("data", [{"x": [1], "y": [2]}, pd.DataFrame({"x": [1], "y": [2]}), "-", [], 3])
def test_data_that_workers_cannot_read(data):
    with pytest.raises(sumsq.SumsqError, match="Give paths"):
        sumsq.ols("y ~ x", data, scheduler="tcp://127.0.0.1:0")


def test_without_a_client_a_frame_can_do_everything(frame):
    data = dd.from_pandas(frame, npartitions=PARTS)
    found, local = (
        quietly(sumsq.ols, "y ~ lag(x) + c", each, vcov="HAC", panel="none") for each in (data, frame)
    )
    assert_same(found, local)
    assert found.augment().equals(local.augment())


def test_dask_is_not_loaded_until_it_is_needed():
    code = "import sumsq, sys; sumsq.by_group(x=[1, 2], y=[1, 2], by=[1, 1]); sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_file_that_is_listed_twice_is_read_once(cluster, files):
    twice = [files[0], os.path.relpath(files[0]), files[0].with_name("part[01].csv")]
    assert quietly(sumsq.ols, "x ~ w", twice, scheduler=cluster.address).n == 400


def test_reading_options_reach_the_workers(cluster, frame):
    data = sumsq.read(partitioned(frame.assign(x=frame.x.mask(frame.index < 5, -99))), missing=-99)
    assert quietly(sumsq.ols, "x ~ w", data, scheduler=cluster.address).n == len(frame) - 5


def test_the_cautions_are_those_of_one_machine(cluster):
    wages = sumsq.example("wages_synthetic").to_pandas()
    walks = np.random.default_rng(0).normal(size=(200, 2))
    walks = pd.DataFrame(walks.cumsum(axis=0), columns=["x", "y"]).assign(t=range(200))
    for formula, frame, options in ("wage ~ education + sector", wages, {}), ("y ~ x", walks, {"time": "t"}):
        found = sumsq.ols(formula, dd.from_pandas(frame, npartitions=2), scheduler=cluster.address, **options)
        assert found.notes == sumsq.ols(formula, frame, **options).notes != ()


@pytest.mark.parametrize(
    ("shape", "rho", "noise", "formula", "options", "words"),
    [
        ((1, 200), 1, 0, "y ~ x", {"time": "t"}, "random walk"),
        ((1, 600), 1, 12, "y ~ x", {"time": "t"}, "long swings"),
        ((1, 200), 0.8, 0, "y ~ x", {"time": "t"}, "serial correlation"),
        ((4, 100), 0.8, 0, "y ~ x | unit", {"time": "t"}, "serial correlation"),
    ],
)
def test_shuffled_rows_have_their_neighbours_in_time(cluster, shape, rho, noise, formula, options, words):
    rng = np.random.default_rng(4)
    x, y = signal.lfilter([1], [1, -rho], rng.normal(size=(2, *shape))).reshape(2, -1)
    unit, t = np.divmod(np.arange(len(x)), shape[1])
    frame = pd.DataFrame({"x": x, "y": y + noise * rng.normal(size=len(x)), "unit": unit, "t": t})
    frame = frame.sample(frac=1, random_state=0, ignore_index=True)
    found = sumsq.ols(formula, dd.from_pandas(frame, npartitions=3), scheduler=cluster.address, **options)
    (note,), (at_home,) = found.notes, sumsq.ols(formula, frame, **options).notes
    assert words in note and at_home.startswith(note)  # which may go on to the p-values of HAC


def test_a_mild_serial_correlation_is_judged_as_on_one_machine(cluster):
    cautioned = 0
    for seed in range(2, 8):
        x, y = signal.lfilter([1], [1, -0.5], np.random.default_rng(seed).normal(size=(2, 200)))
        frame = pd.DataFrame({"x": x, "y": y + x / 5})
        found = sumsq.ols("y ~ x", dd.from_pandas(frame, npartitions=2), scheduler=cluster.address)
        causes = [
            [note.partition(". ")[0] for note in fit.notes] for fit in (found, sumsq.ols("y ~ x", frame))
        ]
        assert causes[0] == causes[1]
        cautioned += "for 'x'" in str(causes)
    assert 0 < cautioned < 6


def test_a_decimal_mark_settles_the_levels_of_a_later_file(cluster, tmp_path):
    (first := tmp_path / "a.csv").write_text("d,y\n1.125,1\n2.375,5\n1.125,2\n2.375,7\n")
    (later := tmp_path / "b.csv").write_text("d;y\n1,125;1\n2,375;5\n1,125;2\n2,375;7\n")
    found = sumsq.ols("y ~ C(d)", [first, later], scheduler=cluster.address)
    assert found.coef == sumsq.ols("y ~ C(d)", [first, later]).coef
