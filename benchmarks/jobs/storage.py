"""Updates, model files, and data in workbooks and Parquet, warm."""

import pickle
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from cases import Case, drawn
from harness import job

import sumsq
from sumsq.cli import main

SMALL, LARGE = (30, 2000), (20_000, 500_000)
FOLDER = TemporaryDirectory()


def path(name):
    return str(Path(FOLDER.name, name))


@job("update by 100 rows", Case(200_000, 10), drawn((200, 2000), (1, 10)), drawn(LARGE, (1, 20)))
def update(case):
    """statsmodels must fit all the rows again."""
    fit, more = sumsq.ols(case.formula, case.pandas[:-100]), case.pandas[-100:]
    return {
        "sumsq": lambda: fit.update(more).se,
        "statsmodels": lambda: sm.OLS(case.y, case.design).fit().bse,
    }


@job("fit, save and load", Case(200_000, 10), drawn(SMALL, (1, 10)), drawn(LARGE, (1, 20)))
def round_trip(case):
    """sumsq's file holds the checks of the residuals, and statsmodels' pickle holds the rows."""

    def ours():
        sumsq.ols(case.formula, case.frame).save(path("model.json"))
        return sumsq.load(path("model.json")).se

    def theirs():
        smf.ols(case.formula, case.pandas).fit().save(path("model.pickle"))
        return sm.load(path("model.pickle")).bse

    return {"sumsq": ours, "statsmodels": theirs}


def from_file(case, name, read):
    return {
        "sumsq": lambda: sumsq.ols(case.formula, name).se,
        "pandas and statsmodels": lambda: smf.ols(case.formula, read(name)).fit().bse,
    }


@job("ols of a workbook", Case(50_000, 5, "decimals"), drawn((30, 10_000), (1, 10)))
def workbook(case):
    case.pandas.to_excel(name := path("data.xlsx"), index=False)
    return from_file(case, name, lambda name: pd.read_excel(name, engine="calamine"))


@job("ols of Parquet", Case(1_000_000, 10), drawn(SMALL, (1, 10)), drawn(LARGE, (1, 20)))
def parquet(case):
    case.polars.write_parquet(name := path("data.parquet"))
    in_memory = {"polars, then sumsq": lambda: sumsq.ols(case.formula, pl.read_parquet(name)).se}
    return from_file(case, name, pd.read_parquet) | in_memory


@job("sumsq predict, CSV to CSV", Case(200_000, 5, "decimals"), drawn((1000, 100_000), (1, 10)))
def predict(case):
    case.polars.write_csv(data := path("new.csv"))
    sumsq.ols(case.formula, case.frame).save(model := path("model.json"))
    pickled = pickle.dumps(smf.ols(case.formula, case.pandas[:500]).fit())

    def theirs():
        rows = pd.read_csv(data)
        rows.assign(fit=pickle.loads(pickled).predict(rows)).to_csv(path("theirs.csv"), index=False)

    return {
        "sumsq": lambda: main(["predict", model, data, "--output", path("ours.csv")]),
        "pandas and statsmodels": theirs,
    }
