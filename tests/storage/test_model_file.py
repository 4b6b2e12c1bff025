import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import sumsq
from sumsq import SumsqError
from sumsq.storage import model_file

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
SAVED = Path(__file__).parents[1] / "fixtures" / "models"


def sample(n):
    rng = np.random.default_rng(1)
    days = np.datetime64("2024-01-01T00:00") + rng.integers(0, 10**5, n)
    data = {
        "값": rng.random(n) + 1,
        "day": days,
        "g": np.resize(["가", "b", '"c\n'], n),
        "firm": np.arange(n) % 7,
    }
    return data | {"y": np.exp(rng.normal(size=n)), "w": rng.random(n)}


FITS = {
    "plain": ("log(y) ~ 값 * g + day + I(2 * 값)", {}),
    "robust": ("y ~ . - w", {"vcov": "HC3", "weights": "w"}),
    "lagged": ("y ~ 0 + poly(값, 2) + offset(w)", {"vcov": "HAC"}),
    "absorbed": ("y ~ 값 | firm", {"cluster": ["firm", "g"], "weights": "w"}),
}


@pytest.mark.parametrize("name", FITS)
def test_a_model_comes_back_with_the_same_bits(name, tmp_path):
    data, path = sample(60), tmp_path / "model.json"
    fit = sumsq.ols(FITS[name][0], data, **FITS[name][1])
    fit.save(path)
    for again in sumsq.load(path), pickle.loads(pickle.dumps(fit)):
        assert (str(again), again.to_dict()) == (str(fit), fit.to_dict())
        scale = "original" if name == "plain" else "model"
        assert again.predict(data, scale).tolist() == fit.predict(data, scale).tolist()
        assert again.diagnostics().equals(fit.diagnostics())
        assert name == "absorbed" or again.predict_interval(data).equals(fit.predict_interval(data))
        with pytest.raises(SumsqError, match="holds no rows"):
            again.augment()
        again.save(tmp_path / "again.json")
        assert (tmp_path / "again.json").read_bytes() == path.read_bytes()


def test_a_model_holds_no_rows(tmp_path):
    data = sample(20_000)
    fit = sumsq.ols("y ~ 값 + g", data, vcov="HC1")
    fit.save(tmp_path / "model.json")
    assert max((tmp_path / "model.json").stat().st_size, len(pickle.dumps(fit))) < 6000


@pytest.mark.parametrize("path", sorted(SAVED.glob("v*/*.json")), ids=lambda p: f"{p.parent.name}/{p.name}")
def test_models_of_every_format_version_open_whole(path):
    def close(saved):
        if isinstance(saved, dict):
            # SciPy before 1.17 has t's quantiles to about 10 digits.
            ends = {name: pytest.approx(v, rel=1e-9) for name, v in saved.items() if "conf_" in name and v}
            return {name: close(value) for name, value in saved.items()} | ends
        if isinstance(saved, list):
            return list(map(close, saved))
        return pytest.approx(saved, rel=1e-12) if isinstance(saved, float) else saved

    saved, model = json.loads(path.read_text(encoding="utf-8")), sumsq.load(path)
    results = saved["results"]
    if saved["version"] == 1 and saved["design"]["weights"]:  # its MSE divided by n, and not by Σw
        mse = results["sse"] / sample(60)["w"][-results["n"] :].sum()  # any singletons come first
        results |= {"mse": mse, "rmse": mse**0.5}
        assert "MAE is Σ√w·|e| / n" in " ".join(model.notes) and "MAE (√w)" in str(model)
    found = model.to_dict()
    for ours, theirs in zip(found.get("fits", [found]), results.get("fits", [results]), strict=True):
        assert ours | {"notes": []} == close(theirs) | {"notes": []}
        # The note on χ² is worked out from the sums, and so has today's advice after its figures.
        then, now = (
            {re.sub(r"(?<=χ² is )(.*?\)).*", r"\1", note) for note in fit["notes"]} for fit in (theirs, ours)
        )
        assert then <= now


def test_each_format_version_has_a_saved_model():
    assert {path.parent.name for path in SAVED.glob("v*/*.json")} == {
        f"v{v + 1}" for v in range(model_file.VERSION)
    }


def signed(saved):
    content = {key: value for key, value in saved.items() if key != "sha256"}
    return json.dumps(content | {"sha256": model_file.checksum(content)})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "not whole JSON"),
        (lambda text: text.replace('"n": 8', '"n": 9'), "checksum"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "newer sumsq"),
        (lambda text: "", "not a sumsq model"),
        (lambda text: "x,y\n1,2\n", "not a sumsq model"),
        (lambda text: '{"a": ' * 100_000, "damaged"),
        (lambda text: signed(json.loads(text) | {"estimator": "os.system"}), "no estimator"),
        (lambda text: signed(json.loads(text) | {"tally": {}}), "it lacks"),
        (lambda text: signed(json.loads(text.replace("y ~ x", "y ~ open(x)"))), "no function 'open'"),
    ],
)
def test_a_damaged_file(pitfall_a, tmp_path, damage, message):
    path = tmp_path / "model.json"
    sumsq.ols("y ~ x", pitfall_a).save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(SumsqError, match=message):
        sumsq.load(path)


def test_an_interrupted_save_leaves_the_old_file(pitfall_a, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    path = tmp_path / "model.json"
    path.write_text('{"format": "sumsq model"')
    path.chmod(0o600)
    fit = sumsq.ols("y ~ x", pitfall_a)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("os.fsync", interrupt)
        fit.save(path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [
        ("model.json", '{"format": "sumsq model"')
    ]
    fit.save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(SumsqError, match="its folder does not exist"):
        fit.save(tmp_path / "nowhere" / "model.json")


def test_a_model_of_one_pass_has_no_range_or_precision_of_a_singleton(towns, tmp_path):
    def saved(pay, weight):
        data = towns | {
            "g": ["z", *towns["g"][1:]],
            "y": [pay, *towns["y"][1:]],
            "w": [weight, *towns["w"][1:]],
        }
        sumsq.ols("log(y + 1) ~ x:t | g", data, weights="w", one_pass=True).save(tmp_path / "m.json")
        assert np.isfinite(sumsq.load(tmp_path / "m.json").update(towns).predict(towns)).all()
        tally = json.loads((tmp_path / "m.json").read_text(encoding="utf-8"))["tally"]
        return tally["spans"], tally["traits"]

    assert saved(1000, 0.01) == saved(3, 500)


def test_an_earlier_model_keeps_its_warning_of_an_endogenous_product():
    assert "'값:w' is taken as exogenous" in " ".join(
        sumsq.load(SAVED / "v2" / "instrumented_product.json").notes
    )


def test_quarters_that_were_no_dates_keep_their_levels(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "q,y\n" + "".join(f"Q{i % 4 + 1} 2023,{i * i}\n" for i in range(12))
    )
    means = [np.mean([i * i for i in range(first, 12, 4)]) for first in range(4)]
    earlier, fresh = sumsq.load(SAVED / "v2/ols_quarters.json"), sumsq.ols("y ~ C(q)", path)
    assert (list(earlier.coef)[1], list(fresh.coef)[1]) == ("q[Q2 2023]", "q[2023Q2]")
    for model in earlier, fresh:
        assert model.predict(path)[:4] == pytest.approx(means)
        assert model.predict({"q": ["Q2 2023"]})[0] == pytest.approx(means[1])
    assert [day.isoformat() for day in sumsq.read(path).to_polars()["q"][:2]] == ["2023-01-01", "2023-04-01"]
