"""Galton's fathers and sons: a line, its picture, and why it is called regression."""

from pathlib import Path

import sumsq

fit = sumsq.ols("height ~ father", Path(__file__).with_name("galton.csv"))
print(fit, fit.explain(), sep="\n\n")
fit.plot(path="galton.png")
