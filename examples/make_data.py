"""Writes the synthetic tables of this folder. No real person or measurement is behind them."""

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

random = np.random.default_rng(8)
firm, year = np.repeat(np.arange(40), 15), np.tile(np.arange(2021, 2026), 120)
education, experience = random.integers(9, 21, len(firm)), random.integers(0, 41, len(firm))
public, premium = firm % 4 == 0, random.normal(0, 0.2, 40)[firm]
log_wage = 1.2 + 0.08 * education + 0.035 * experience - 0.0005 * experience**2 - 0.1 * public + premium
columns = {
    "firm": [f"F{each + 1:02}" for each in firm],
    "year": year,
    "sector": np.where(public, "public", "private"),
    "education": education,
    "experience": experience,
    "wage": np.exp(log_wage + random.normal(0, 0.25, len(firm))).round(2),
}
pl.DataFrame(columns).write_csv(folder / "wages_synthetic.csv")

for day in (1, 2):
    dose = np.repeat([0, 2, 4, 6, 8, 10], 2)
    signal = (0.012 + 0.083 * dose + random.normal(0, 0.004, len(dose))).round(4)
    pl.DataFrame({"dose": dose, "signal": signal}).write_csv(folder / f"calibration_synthetic_{day}.csv")
