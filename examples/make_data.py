"""Writes the two synthetic tables of this folder. No real person or measurement is behind them."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
random = np.random.default_rng(7)

x = np.arange(1, 41) / 4
pl.DataFrame({"x": x, "y": (2 * x + 1 + random.normal(0, 1.5, len(x))).round(2)}).write_csv(
    folder / "line.csv"
)

n = 200
experience, education = (
    random.integers(0, 26, n),
    random.choice([12, 14, 16, 18, 21], n, p=[0.2, 0.2, 0.4, 0.15, 0.05]),
)
performance, hours = random.normal(75, 9, n).clip(40, 100).round(), random.normal(44, 5, n).round()
salary = -400 + 150 * experience + 120 * education + 20 * performance + 10 * hours + random.normal(0, 350, n)
columns = {
    "경력": experience,
    "교육연수": education,
    "성과점수": performance,
    "근무시간": hours,
    "연봉": salary.round(-1),
}
pl.DataFrame(columns).cast(pl.Int64).write_csv(folder / "salary_synthetic.csv")
