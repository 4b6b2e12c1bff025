"""How often a true null is rejected at 5%, and how often that comes with no caution.

python benchmarks/false_findings.py [RUNS] [WORD]

The second table has designs with nothing wrong, where a caution is a false alarm. Each is run with no effect,
and with one that is found half of the time, since a caution is likeliest beside a verdict that is close.
"""

import sys
import warnings
from functools import partial

import numpy as np

import sumsq


def ar(rng, shape, rho):
    """An AR(1) along the last axis, which starts in its steady state. With rho = 1 it is a random walk."""
    e = rng.normal(size=shape)
    e[..., 0] /= np.sqrt(1 - rho**2) if rho < 1 else 1
    for t in range(1, e.shape[-1]):
        e[..., t] += rho * e[..., t - 1]
    return e


def line(rng, n, x="normal", rho=0.0, spread=None, effect=0.0, terms=1, fit=sumsq.ols, **options):
    """`x` names a distribution, or is "trend", "rare" or the autocorrelation of the terms."""
    draws = {"trend": lambda: np.arange(n) * 1.0, "rare": lambda: (np.arange(n) >= n - 4) * 1.0}
    draw = draws.get(x) or (partial(getattr(rng, x), size=n) if isinstance(x, str) else lambda: ar(rng, n, x))
    d = {name: draw() for name in ["x", *"abcdefgh"[: terms - 1]]}
    formula, noise = "y ~ " + " + ".join(d), ar(rng, n, rho) * (spread(d["x"]) if spread else 1)
    d["y"] = noise + effect * sum(column / column.std() for column in d.values()) / np.sqrt(n)
    if "time" in options:
        d["t"], order = np.arange(n), rng.permutation(n)
        d = {name: column[order] for name, column in d.items()}
    return fit(formula, d, **options)


def lingering(rng, n, noise=0.0, season=1, rho=0.97, effect=0.0, **options):
    """Two series that follow those `season` rows before. y also has `noise`, which hides that."""
    x, y = (ar(rng, (season, n // season), rho).T.ravel() for _ in "xy")
    return sumsq.ols("y ~ x", {"x": x, "y": y + noise * rng.normal(size=n) + effect * x}, **options)


def growing(rng, n, drifts, **options):
    """x and y are random walks with these drifts, and y hardly ever falls. Their steps have no link."""
    x, y = (rng.normal(size=(2, n)) + np.array(drifts)[:, None]).cumsum(axis=1)
    return sumsq.ols("y ~ x", {"x": x, "y": y}, **options)


def compounding(rng, n):
    """Two sums of money that grow by some 8% in each row, with no link."""
    x, y = np.exp((0.08 + 0.04 * rng.normal(size=(2, n))).cumsum(axis=1))
    return sumsq.ols("y ~ x", {"x": x, "y": y})


def tariffs(rng, n):
    """Two prices that rise now and then, with no link."""
    x, y = (rng.exponential(size=(2, n)) * (rng.random((2, n)) < 0.25)).cumsum(axis=1)
    return sumsq.ols("y ~ x", {"x": x, "y": y})


def bent(rng, n, effect=0.0):
    """A line through a parabola's even steps. It needs the note on a curve, and no other."""
    x = np.linspace(-3, 3, n)
    return sumsq.ols("y ~ x", {"x": x, "y": x**2 + effect * x / 4 + rng.normal(size=n) / 2})


def standards(rng, rho=0.0, effect=0.0):
    """Six standards in turn, eight times over. The finding is the blank's signal, which is the intercept."""
    x, t = np.tile([0, 2, 5, 10, 20, 50], 8), np.arange(48)
    return sumsq.ols("y ~ x", {"x": x, "t": t, "y": x + ar(rng, 48, rho) + effect / 5.3}, time="t")


def late_law(rng, rho=0.0):
    """A law in the last two of 16 years, and the changes over a year. Those of the law are 12 ones."""
    t, y = np.arange(192), ar(rng, 204, rho)
    return sumsq.ols("y ~ x", {"x": (t // 12 == 14) * 1, "y": y[12:] - y[:-12], "t": t}, time="t", vcov="HAC")


def mean(rng, n, rho=0.0, effect=0.0):
    """The mean of a series, as the coefficient of a constant x."""
    d = {"x": np.ones(n), "y": ar(rng, n, rho) + effect / np.sqrt(n), "t": np.arange(n)}
    return sumsq.ols("y ~ 0 + x", d, time="t")


def panel(rng, units, periods, rho=0.0, treated=None, common=None, effect=0.0, model="| unit + t", **options):
    """`treated` units get a law half way.

    Otherwise x is as persistent as y. `common` is the rho of shocks.
    """
    unit, t = np.divmod(np.arange(units * periods), periods)
    x, y = ar(rng, (2, units, periods), rho).reshape(2, -1)
    if levels := options.pop("levels", None):  # the spread of each unit's own
        x, y = (values + levels * rng.normal(size=units)[unit] for values in (x, y))
    if common is not None:
        x, y = (values + ar(rng, periods, common)[t] for values in (x, y))
    x = x if treated is None else (unit < treated) * (t >= periods // 2) * 1.0
    within = x - x.reshape(units, -1).mean(axis=1)[unit] - (x.reshape(units, -1).mean(axis=0) - x.mean())[t]
    d = {"unit": unit, "t": t, "x": x, "y": y + effect * x / np.linalg.norm(within)}
    order = rng.permutation(len(t)) if options.pop("shuffled", False) else slice(None)
    return sumsq.ols(f"y ~ x {model}", {name: column[order] for name, column in d.items()}, **options)


def nested(rng, effect=0.0):
    """80 units in 20 states, which are the clusters. Half of the states get a law."""
    unit, t = np.divmod(np.arange(960), 12)
    x = (unit < 40) * (t >= 6) * 1.0
    d = {
        "unit": unit,
        "t": t,
        "state": unit // 4,
        "x": x,
        "y": ar(rng, (80, 12), 0.8).ravel() + effect * x / 3,
    }
    return sumsq.ols("y ~ x | unit + t", d, cluster="state")


def visits(rng, units, n, rho=0.0, effect=0.0):
    """Units that are seen at random times, one at a time. Each visit follows the unit's last one."""
    unit, t = np.repeat(np.arange(units), n), np.sort(rng.permutation(units * n).reshape(units, n)).ravel()
    x, y = ar(rng, (2, units, n), rho).reshape(2, -1)
    d = {"unit": unit, "t": t, "x": x, "y": y + effect * x / np.sqrt(len(t))}
    return sumsq.ols("y ~ x | unit", d, time="t", vcov="HAC")


def turns(rng, slopes=0.0, effect=0.0, **options):
    """30 subjects with 20 trials each, one after another. `slopes` is the spread of their own."""
    t, (x, y) = np.arange(600), rng.normal(size=(2, 600))
    y += (slopes * rng.normal(size=30)[t // 20] + effect / np.sqrt(600)) * x
    return sumsq.ols("y ~ x | unit", {"unit": t // 20, "t": t, "x": x, "y": y}, time="t", **options)


def clusters(rng, sizes, terms=1, shared=1.0, x=None, effect=0.0, **options):
    """`shared` is the spread of a cluster's own shock, in y and in the terms.

    `x` draws one value a cluster.
    """
    g = np.repeat(np.arange(len(sizes)), sizes)
    names = ["y", "x", *"abcdefgh"[: terms - 1]]
    d = {name: shared * rng.normal(size=len(sizes))[g] + rng.normal(size=len(g)) for name in names}
    d["x"] = d["x"] if x is None else x(rng, len(sizes))[g]
    d["y"] += effect * d["x"] / d["x"].std() * np.sqrt(1 / len(g) + shared**2 / len(sizes))
    return sumsq.ols("y ~ " + " + ".join(names[1:]), d | {"g": g}, cluster="g", **options)


def levels(rng, rows, effect=0.0, model="C(x) + z", **options):
    """x is a category of 12 levels, with so many rows each. `pair` numbers the halves of each level."""
    x, turn = np.divmod(np.arange(12 * rows), rows)
    z, y = rng.normal(size=(2, len(x)))
    d = {"x": x, "turn": turn, "pair": 2 * x + turn % 2, "row": np.arange(len(x)), "z": z}
    return sumsq.ols(f"y ~ {model}", d | {"y": y + effect * (x == 1) * np.sqrt(2 / rows)}, **options)


def instrumented(rng, strength, instruments=1, spread=np.ones_like, effect=0.0, **options):
    """`strength` is what the first-stage F exceeds 1 by, on average."""
    *z, u, v = rng.normal(size=(instruments + 2, 300))
    x = sum(z) * np.sqrt(strength / 300) + u
    d = {f"z{i}": column for i, column in enumerate(z)}
    y = (u + 0.15 * v) * spread(z[0]) + effect * x / np.sqrt(strength * instruments)
    return sumsq.ols("y ~ 1 | x ~ " + " + ".join(d), d | {"x": x, "y": y}, **options)


def half(_, count):
    return np.arange(count) % 2 * 1.0


def skewed(rng, count):
    return rng.lognormal(size=count)


def same(x):
    return x


LOPSIDED = [300] + [10] * 29
POOLED = {"levels": 1.0, "model": "", "panel": "unit", "time": "t"}
TROUBLED = {
    "A trend with AR(0.8) noise, 200 rows": partial(line, n=200, x="trend", rho=0.8),
    "The same, shuffled, with `time`": partial(line, n=200, x="trend", rho=0.8, time="t"),
    "The same, with HAC and 4 lags": partial(line, n=200, x="trend", rho=0.8, vcov="HAC", lags=4),
    "A trend with AR(0.5) noise, 25 rows": partial(line, n=25, x="trend", rho=0.5),
    "A trend with AR(0.3) noise, 60 rows": partial(line, n=60, x="trend", rho=0.3),
    "Two AR(0.5) series, 100 rows, HC1": partial(line, n=100, x=0.5, rho=0.5, vcov="HC1"),
    "Two AR(0.8) series, 100 rows, a median fit": partial(line, n=100, x=0.8, rho=0.8, fit=sumsq.quantile),
    "The mean of an AR(0.5) series, 60 rows": partial(mean, n=60, rho=0.5),
    "One random walk on another, 100 rows": partial(line, n=100, x=1, rho=1),
    "One random walk on another, 20 rows": partial(line, n=20, x=1, rho=1),
    "One growing series on another, 30 rows": partial(growing, n=30, drifts=(3, 3)),
    "The same, 35 rows, HAC": partial(growing, n=35, drifts=(1, 1), vcov="HAC"),
    "A growing series on a random walk, 30 rows": partial(growing, n=30, drifts=(0, 3)),
    "Two series that grow by 8% a row, 100 rows": partial(compounding, n=100),
    "Two prices that rise in steps, 120 rows": partial(tariffs, n=120),
    "The intercept under a drift, AR(0.8), 48 rows": partial(standards, rho=0.8),
    "A random walk on a trend, 500 rows, HAC and 8 lags": partial(
        line, n=500, x="trend", rho=1, vcov="HAC", lags=8
    ),
    "A random walk under noise, 100 rows": partial(lingering, n=100, rho=1, noise=4),
    "The same, under HAC": partial(lingering, n=100, rho=1, noise=4, vcov="HAC"),
    "A random walk on a trend, 15 rows": partial(line, n=15, x="trend", rho=1),
    "A faint random walk under noise, 5,000 rows": partial(lingering, n=5000, rho=1, noise=80),
    "AR(0.97) under much noise, 300 rows, HAC": partial(lingering, n=300, noise=5, vcov="HAC"),
    "Two seasonal series, 180 months, HAC": partial(lingering, n=180, season=12, rho=0.8, vcov="HAC"),
    "The last 4 of 80 periods, AR(0.5), HAC": partial(line, n=80, x="rare", rho=0.5, vcov="HAC"),
    "A dummy for one of 16 years, yearly changes, HAC": partial(late_law, rho=0.5),
    "A placebo law, two effects, no clusters": partial(panel, units=40, periods=20, rho=0.8, treated=20),
    "The same, shuffled, with dummies and HC1": partial(
        panel, units=40, periods=20, rho=0.8, treated=20, model="+ C(unit) + C(t)", shuffled=True, vcov="HC1"
    ),
    "A placebo law, 12 units, AR(0.4)": partial(panel, units=12, periods=12, rho=0.4, treated=6),
    "A placebo law, 8 units, with dummies": partial(
        panel, units=8, periods=20, rho=0.7, treated=4, model="+ C(unit) + C(t)"
    ),
    "A pooled panel with no clusters": partial(panel, units=30, periods=6, rho=0.9, model=""),
    "A panel with common shocks and no clusters": partial(
        panel, units=20, periods=15, common=0, model="| unit", time="t"
    ),
    "The same, with HAC": partial(
        panel, units=30, periods=20, common=0, model="| unit", time="t", vcov="HAC"
    ),
    "The same, clustered by unit": partial(
        panel, units=40, periods=12, common=0, model="| unit", time="t", cluster="unit"
    ),
    "Units with levels of their own, HAC": partial(panel, units=10, periods=40, **POOLED, vcov="HAC"),
    "Units with levels of their own, Driscoll–Kraay": partial(
        panel, units=30, periods=20, **POOLED, vcov="DK"
    ),
    "Subjects in turn, with slopes of their own": partial(turns, slopes=1),
    "Subjects in turn, with slopes of their own, HAC": partial(turns, slopes=1, vcov="HAC"),
    "A placebo law, clustered by period": partial(
        panel, units=40, periods=12, rho=0.8, treated=20, cluster="t"
    ),
    "A law of one unit in 27, HC1": partial(panel, units=27, periods=6, rho=0.5, treated=1, vcov="HC1"),
    "A law of one unit in 40, Driscoll–Kraay": partial(
        panel, units=40, periods=12, rho=0.8, treated=1, time="t", vcov="DK"
    ),
    "3 of 40 clusters treated": partial(panel, units=40, periods=10, rho=0.8, treated=3, cluster="unit"),
    "39 of 40 clusters treated": partial(panel, units=40, periods=10, rho=0.8, treated=39, cluster="unit"),
    "6 of 100 clusters treated": partial(panel, units=100, periods=6, rho=0.8, treated=6, cluster="unit"),
    "30 clusters, one with half the rows": partial(clusters, sizes=LOPSIDED),
    "60 clusters of very uneven sizes": partial(
        clusters, sizes=[2 + 600 // i**2 + 60 // i for i in range(1, 61)]
    ),
    "40 clusters, a skewed term for each": partial(clusters, sizes=[10] * 40, x=skewed),
    "6 clusters": partial(clusters, sizes=[20] * 6),
    "F of 5 slopes, 20 clusters": partial(clusters, sizes=[8] * 20, terms=5, shared=0),
    "F of 5 slopes, 40 clusters": partial(clusters, sizes=[8] * 40, terms=5),
    "F of 5 slopes, 40 rows, HC1": partial(line, n=40, terms=5, vcov="HC1"),
    "Driscoll–Kraay with 1 lag, 8 periods": partial(
        panel, units=20, periods=8, common=0, model="| unit", time="t", vcov="DK", lags=1
    ),
    "Driscoll–Kraay with 2 lags, 60 periods, AR(0.8)": partial(
        panel, units=10, periods=60, common=0.8, model="| unit", time="t", vcov="DK", lags=2
    ),
    "Spread grows with a skewed x, 40 rows": partial(line, n=40, x="lognormal", spread=same),
    "The same, with HC1": partial(line, n=40, x="lognormal", spread=same, vcov="HC1"),
    "The same, with HC3": partial(line, n=40, x="lognormal", spread=same, vcov="HC3"),
    "The same, 60 rows, HAC": partial(line, n=60, x="lognormal", spread=same, vcov="HAC"),
    "The same, 15 rows": partial(line, n=15, x="lognormal", spread=same),
    "The same, 25 rows": partial(line, n=25, x="lognormal", spread=same),
    "The same, 400 rows, HC0": partial(line, n=400, x="lognormal", spread=same, vcov="HC0"),
    "A dummy that 4 of 100 rows have, HC1": partial(line, n=100, x="rare", vcov="HC1"),
    "4 of 60 rows have a dummy and thrice the spread": partial(
        line, n=60, x="rare", spread=lambda x: 1 + 2 * x
    ),
    "One of 12 levels of 2 rows, HC0": partial(levels, rows=2, vcov="HC0"),
    "One of 12 levels, which are the clusters": partial(levels, rows=20, cluster="x"),
    "One of 12 levels of 2 clusters": partial(levels, rows=20, cluster="pair"),
    "One of 12 periods, Driscoll–Kraay": partial(levels, rows=20, time="x", panel="turn", vcov="DK"),
    "One of 12 units, HAC": partial(levels, rows=20, time="turn", panel="x", vcov="HAC"),
    "One of 12 years of months, HAC": partial(levels, rows=12, model="C(x)", time="row", vcov="HAC"),
    "Pairs of 12 levels of 5 rows, HC1": partial(levels, rows=5, vcov="HC1"),
    "Pairs of 12 levels of 2 clusters, CR2": partial(levels, rows=20, cluster="pair", vcov="CR2"),
    "Anova of 12 levels of 5 rows, HC1": partial(levels, rows=5, vcov="HC1"),
    "Known errors that are 1.5 times too small, 20 rows": partial(line, n=20, sigma=1 / 1.5),
    "Known errors that are 2 times too small, 8 rows": partial(line, n=8, sigma=1 / 2),
    "Known errors that drift, AR(0.8), 100 rows": partial(line, n=100, x="trend", rho=0.8, sigma=1 / 0.6),
    "An instrument, and a spread that grows with it": partial(instrumented, strength=200, spread=same),
    "A weak instrument": partial(instrumented, strength=0.3),
    "10 instruments with an F near 10": partial(instrumented, strength=9, instruments=10),
}
CHOSEN = {
    "HAC: a trend with AR(0.8) noise, 200 rows": partial(line, n=200, x="trend", rho=0.8, vcov="HAC"),
    "HAC: a trend with AR(0.5) noise, 30 rows": partial(line, n=30, x="trend", rho=0.5, vcov="HAC"),
    "HAC: two AR(0.9) series, 100 rows": partial(line, n=100, x=0.9, rho=0.9, vcov="HAC"),
    "HAC: a placebo law": partial(panel, units=40, periods=20, rho=0.8, treated=20, time="t", vcov="HAC"),
    "HAC: 7 units at random times, AR(0.8)": partial(visits, units=7, n=170, rho=0.8),
    "F of 4 AR(0.7) series, 100 rows, HAC": partial(line, n=100, x=0.7, rho=0.7, terms=4, vcov="HAC"),
    "Driscoll–Kraay: 8 periods": partial(
        panel, units=20, periods=8, common=0, model="| unit", time="t", vcov="DK"
    ),
    "Driscoll–Kraay: 30 periods, AR(0.7)": partial(
        panel, units=20, periods=30, common=0.7, model="| unit", time="t", vcov="DK"
    ),
    "CR2: 3 of 40 clusters treated": partial(
        panel, units=40, periods=10, rho=0.8, treated=3, cluster="unit", vcov="CR2"
    ),
    "CR2: 30 clusters, one with half the rows": partial(clusters, sizes=LOPSIDED, vcov="CR2"),
    "F of 5 slopes, 10 clusters, CR2": partial(clusters, sizes=[8] * 10, terms=5, shared=0, vcov="CR2"),
}
SOUND = {
    "10 rows": partial(line, n=10),
    "A trend, 12 rows": partial(line, n=12, x="trend"),
    "20 rows, 3 terms": partial(line, n=20, terms=3),
    "A trend, 40 rows": partial(line, n=40, x="trend"),
    "The mean of a series, 60 rows": partial(mean, n=60),
    "The intercept of standards in turn, 48 rows": standards,
    "Independent errors about a curve that is left out, 30 rows": partial(bent, n=30),
    "A skewed x, 40 rows": partial(line, n=40, x="lognormal"),
    "200 rows, 5 terms": partial(line, n=200, terms=5),
    "Independent errors on a random walk, 100 rows": partial(line, n=100, x=1),
    "HC1, 30 rows": partial(line, n=30, vcov="HC1"),
    "HC1, 100 rows, 3 terms": partial(line, n=100, terms=3, vcov="HC1"),
    "HC3, 20 rows": partial(line, n=20, vcov="HC3"),
    "HAC and 4 lags, 200 rows": partial(line, n=200, x="trend", vcov="HAC", lags=4),
    "HAC, two AR(0.5) series, 100 rows": partial(line, n=100, x=0.5, rho=0.5, vcov="HAC"),
    "A panel of independent errors": partial(panel, units=20, periods=8),
    "A law in 6 of 12 units, independent errors": partial(panel, units=12, periods=10, treated=6),
    "A panel of AR(0.5) errors, HAC": partial(panel, units=20, periods=20, rho=0.5, time="t", vcov="HAC"),
    "7 units at random times, HAC": partial(visits, units=7, n=170),
    "A panel with common shocks, Driscoll–Kraay": partial(
        panel, units=20, periods=20, common=0, model="| unit", time="t", vcov="DK"
    ),
    "A panel clustered by unit, with `time`": partial(
        panel, units=30, periods=10, rho=0.5, model="| unit", time="t", cluster="unit"
    ),
    "A panel with common shocks, clustered by period": partial(
        panel, units=40, periods=30, common=0, model="| unit", cluster="t"
    ),
    "Units within states, clustered by state": nested,
    "Subjects in turn": turns,
    "Subjects in turn, HAC": partial(turns, vcov="HAC"),
    "10 clusters, half treated": partial(clusters, sizes=[10] * 10, x=half),
    "30 clusters": partial(clusters, sizes=[10] * 30),
    "50 clusters, 3 terms": partial(clusters, sizes=[10] * 50, terms=3),
    "CR2, 12 clusters": partial(clusters, sizes=[10] * 12, vcov="CR2"),
    "12 levels of 40 rows, HC3": partial(levels, rows=40, vcov="HC3"),
    "Pairs of 12 levels of 40 rows, HC3": partial(levels, rows=40, vcov="HC3"),
    "Known errors, 12 rows": partial(line, n=12, sigma=1),
    "A strong instrument": partial(instrumented, strength=60),
}
CAUTIONS = "too small", "may mislead", "random walk", "too often", "weak", "alone settles"


def verdict(name, fit):
    """The p-value that a design's name asks for, and the text that a reader sees with it."""
    if name.startswith(("Pairs ", "Anova ")):
        is_pairs = name.startswith("Pairs ")
        table = fit.pairs("x") if is_pairs else fit.anova(type=2)
        p = table["p_value"].to_numpy()
        return np.nanmin(p) if is_pairs else p[0], " ".join(str(table).split())
    term = "Intercept" if name.startswith("The intercept ") else "x"
    p = fit.f_test.p_value if name.startswith("F ") else fit.p.get(term, fit.p.get("x[1]"))
    return p, " ".join(fit.notes)


def rates(name, draw, runs):
    """The shares of the runs that reject, that have a caution, and that reject with none."""
    rng, found = np.random.default_rng(0), []
    for _ in range(runs):
        p, notes = verdict(name, draw(rng))
        is_cautioned = any(words in notes for words in CAUTIONS)
        found.append((p < 0.05, is_cautioned, p < 0.05 and not is_cautioned))
    return np.mean(found, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    runs, word = int(sys.argv[1]) if sys.argv[1:] else 1000, "".join(sys.argv[2:])
    print("| A true null | Rejected | Rejected, and no caution given |\n|---|--:|--:|")
    for name, draw in (TROUBLED | CHOSEN).items():
        if word in name:
            rejected, _, silent = rates(name, draw, runs)
            print(f"| {name} | {rejected:.0%} | {silent:.0%} |", flush=True)
    print("\n| Nothing wrong | Cautions, with no effect | Cautions, with p near 0.05 |\n|---|--:|--:|")
    for name, draw in SOUND.items():
        if word in name:
            null, close = (rates(name, partial(draw, effect=effect), runs)[1] for effect in (0, 2))
            print(f"| {name} | {null:.1%} | {close:.1%} |", flush=True)
