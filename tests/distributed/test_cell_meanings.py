"""Files on a cluster mean what they mean on one machine, where each is read after those before it."""

import pytest
from cluster import running
from oracle import assert_exact, least_squares

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running(tmp_path_factory.mktemp("cluster"), workers=1) as cluster:
        yield cluster


@pytest.fixture(params=["one machine", "cluster"])
def scheduler(request):
    return request.getfixturevalue("cluster").client if request.param == "cluster" else None


@pytest.fixture
def files(tmp_path):
    """A file for each list of cells, as the column x. y counts the rows of all, squared."""

    def files(*columns, above=""):
        paths, count = [], 0
        for number, cells in enumerate(columns):
            lines = [f"{cell}\t{(count + at) ** 2}\n" for at, cell in enumerate(cells)]
            paths.append(tmp_path / f"part{number}.tsv")
            paths[-1].write_text(above * (number == 0) + "x\ty\n" + "".join(lines))
            count += len(cells)
        return paths

    return files


def assert_reads(fit, x):
    kept = [at for at, value in enumerate(x) if value is not None]
    assert_exact(fit, least_squares([[x[at] for at in kept]], [at**2 for at in kept]))


def test_the_decimal_mark_of_one_file_settles_the_next(files, scheduler):
    paths = files(["1.000,5", "2.000,25", "3.500,75"], ["5.125", "6.250", "7.375"])
    assert_reads(sumsq.ols("y ~ x", paths, scheduler=scheduler), [1000.5, 2000.25, 3500.75, 5125, 6250, 7375])


def test_a_file_with_its_own_evidence_keeps_its_decimal_mark(files, scheduler):
    paths = files(["1.000,5", "2.000,25"], ["5.125", "6.5"])
    assert_reads(sumsq.ols("y ~ x", paths, scheduler=scheduler), [1000.5, 2000.25, 5.125, 6.5])


def test_the_order_of_dates_in_one_file_settles_the_next(files, scheduler):
    paths = files(["13/01/1970", "20/01/1970"], ["01/02/1970", "03/02/1970"])
    assert_reads(sumsq.ols("y ~ x", paths, scheduler=scheduler), [12, 19, 31, 33])


def test_the_multiples_of_one_file_settle_the_next(files, scheduler):
    paths = files(["1.5M", "2B"], ["7M", "8M"])
    assert_reads(sumsq.ols("y ~ x", paths, scheduler=scheduler), [1.5e6, 2e9, 7e6, 8e6])


@pytest.mark.parametrize("between", [0, 9])
def test_a_code_declared_in_one_file_is_missing_in_a_later_one(files, scheduler, between):
    columns = [[1, 2, 4], *([10 + at] for at in range(between)), [5, -99.99, 8]]
    paths = files(*columns, above="# Missing values are given as -99.99\n")
    x = [None if cell == -99.99 else cell for cells in columns for cell in cells]
    assert_reads(sumsq.ols("y ~ x", paths, scheduler=scheduler), x)


def test_other_estimators_read_the_files_in_the_same_way(files, scheduler):
    paths = files(["1.000,5", "2.000,25", "3.500,75"], ["5.125", "6.250", "7.375"])
    clean = {"x": [1000.5, 2000.25, 3500.75, 5125, 6250, 7375], "y": [0, 1, 4, 9, 16, 25]}
    assert (
        sumsq.ridge("y ~ x", paths, alpha=1, scheduler=scheduler).coef
        == sumsq.ridge("y ~ x", clean, alpha=1).coef
    )
    fit, expected = (
        sumsq.ols("y ~ x", paths, vcov="HC1", scheduler=scheduler),
        sumsq.ols("y ~ x", clean, vcov="HC1"),
    )
    assert (fit.se, fit.mae) == (expected.se, expected.mae)


@pytest.mark.parametrize(
    ("formula", "columns", "word"),
    [
        ("y ~ x", ([1, 5, -999, 3], [2, -999, 8, 4]), "--missing=-999"),
        ("y ~ 1 | x", (["01", "02", "01", "02"], ["1", "2", "1", "2"]), "--levels"),
        ("y ~ 1 | x", (["North", "South"] * 2, ["north", "South"] * 2), "--levels"),
        ("y ~ x", (["North", "South"] * 2, ["north", "South"] * 2), "--levels"),
        ("y ~ x", (["1.234", "2.345"], ["1.234", "2,5"]), "--decimal"),
        ("y ~ x", (["150cm", "160cm", "175cm"], ["1.50m", "1.6m"]), "'cm'"),
    ],
    ids=["a code once in each", "01 and 1", "twin effects", "twin terms", "presumed decimals", "two units"],
)
def test_what_only_the_files_together_show_is_asked_about(files, scheduler, formula, columns, word):
    with pytest.raises(SumsqError, match=word):
        sumsq.ols(formula, files(*columns), scheduler=scheduler)


def test_an_answer_ends_the_question(files, scheduler):
    paths = files([1, 5, -999, 3], [2, -999, 8, 4])
    missing, kept = sumsq.read(paths, missing=-999), sumsq.read(paths, codes="keep")
    assert_reads(sumsq.ols("y ~ x", missing, scheduler=scheduler), [1, 5, None, 3, 2, None, 8, 4])
    assert_reads(sumsq.ols("y ~ x", kept, scheduler=scheduler), [1, 5, -999, 3, 2, -999, 8, 4])
    paths = files(["01", "02", "01", "02"], ["1", "2", "1", "2"])
    for answer, count in ("merge", 2), ("keep", 4):
        fit = sumsq.ols("y ~ 1 | x", sumsq.read(paths, levels=answer), scheduler=scheduler)
        assert len(fit.effects()) == count


def test_a_value_that_is_far_only_within_its_own_file_is_no_code(files, scheduler):
    paths = files([62, 85, 91, 97, 104, 120], [1, 2, 99, 3, 99, 5])
    fit = sumsq.ols("y ~ x", paths, scheduler=scheduler)
    assert_reads(fit, [62, 85, 91, 97, 104, 120, 1, 2, 99, 3, 99, 5])


def test_workers_refuse_a_time_in_parts(cluster, files):
    with pytest.raises(sumsq.SumsqError, match="must be one column"):
        sumsq.ols("y ~ x", files([1, 2], [3, 4]), time=["x", "y"], scheduler=cluster.client)
