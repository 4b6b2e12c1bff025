"""Runs one case: its plain fit, and the variants that an invariant compares with it."""

import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
from combinations.features import REFUSALS_FOR_THE_ROWS
from combinations.figures import figures_of

import sumsq


class UnfitRows(Exception):
    """These rows do not support the fit, for a reason that the manual gives."""


def fit_if_the_rows_allow(case, data):
    try:
        return case.fit(data)
    except sumsq.SumsqError as error:
        if error.message.key in REFUSALS_FOR_THE_ROWS:
            raise UnfitRows from error
        raise


@lru_cache(maxsize=1000)
def _plain_fit(case):
    result = fit_if_the_rows_allow(case, case.table)
    return result, figures_of(result)


class Trial:
    """`result` and `figures` are those of the case on its polars table. Variants go through its source."""

    def __init__(self, case, folder, scheduler=None):
        self.case, self.folder, self.scheduler = case, folder, scheduler
        self.rng = np.random.default_rng(case.seed)
        self.result, self.figures = _plain_fit(case)

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def data(self, table, source=None):
        return (source or self.case.source).convert(table, self.new_folder(), self.rng)

    def figures_for(self, case, table):
        return figures_of(case.fit(self.data(table)))
