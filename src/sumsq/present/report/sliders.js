// Moves the line with the sliders. SSE comes from the sums, so it covers every row, drawn or not.
"use strict";
const byId = (id) => document.getElementById(id);
const fit = JSON.parse(byId("line-data").textContent);
const [intercept, slope] = [byId("intercept"), byId("slope")];

const share = (value, [low, high]) => (100 * (value - low)) / (high - low);
const across = (u) => share(u, fit.across).toFixed(2);
const up = (v) => (100 - share(v, fit.up)).toFixed(2);
const points = fit.u.map((u, i) => [u, fit.slope * u + fit.e[i]]);

// Seven digits, and more where a slider's whole range would vanish in them.
function figure(value, range = Math.abs(value)) {
  const extra = Math.max(0, Math.ceil(Math.log10(Math.abs(value) / range)) || 0);
  return String(Number(value.toPrecision(Math.min(7 + extra, 17))));
}

// How far the line is from the best one. A slider at rest may round its value, so that is not read back.
let [higher, steeper] = [0, 0];

function show() {
  const line = (u) => higher + (fit.slope + steeper) * u;
  const excess = fit.weight * (higher + fit.arm * steeper) ** 2 + fit.sxx * steeper ** 2;
  byId("line").setAttribute("d", "M" + fit.across.map((u) => `${across(u)} ${up(line(u))}`).join("L"));
  byId("residuals").setAttribute("d", points.map(([u, v]) => `M${across(u)} ${up(v)}V${up(line(u))}`).join(""));
  byId("intercept-value").value = figure(fit.height + higher, fit.lift);
  byId("slope-value").value = figure(fit.slope + steeper, fit.tilt);
  byId("sse").value = figure(fit.least + excess);
  byId("excess").value = figure(excess);
}

function reset() {
  [higher, steeper] = [0, 0];
  [intercept.value, slope.value] = [fit.height, fit.slope];
  show();
}

intercept.addEventListener("input", () => {
  higher = intercept.valueAsNumber - fit.height;
  show();
});
slope.addEventListener("input", () => {
  const turn = slope.valueAsNumber - fit.slope - steeper;
  steeper += turn;
  if (byId("hold").checked) {
    intercept.value = fit.height + higher - turn * fit.arm;
    higher = intercept.valueAsNumber - fit.height;
  }
  show();
});
byId("reset").addEventListener("click", reset);

byId("points").setAttribute("d", points.map(([u, v]) => `M${across(u)} ${up(v)}h0.01`).join(""));
reset();
byId("best").setAttribute("d", byId("line").getAttribute("d"));
byId("playground").hidden = false;
