// Moves the line with the sliders. SSE comes from the sums, so it covers every row, drawn or not.
"use strict";

// A page of several fits has a playground for each, whose ids share a prefix.
function play(prefix) {
  const byId = (id) => document.getElementById(prefix + id);
  const fit = JSON.parse(byId("line-data").textContent);
  const [lift, turn] = [byId("lift"), byId("turn")];

  const share = (value, [low, high]) => (100 * (value - low)) / (high - low);
  const across = (u) => share(u, fit.across).toFixed(2);
  const up = (v) => (100 - share(v, fit.up)).toFixed(2);
  const points = fit.u.map((u, i) => [u, fit.slope * u + fit.e[i]]);

  // Seven digits, and more where a slider's notch would vanish in them. Far below a notch is only rounding.
  function figure(value, notch = Math.abs(value)) {
    if (Math.abs(value) < 1e-9 * notch) return "0";
    const extra = Math.max(0, Math.ceil(Math.log10(Math.abs(value) / notch)) - 2 || 0);
    return String(Number(value.toPrecision(Math.min(7 + extra, 17))));
  }

  // A date counts days since 1970, and `ahead` is how far its clock is ahead of UTC.
  function height(value) {
    const moment = new Date((value + fit.ahead) * 864e5);
    if (fit.ahead === null || isNaN(moment)) return figure(value, fit.lift);
    return moment.toISOString().replace(/T(.{8}).*/, fit.lift >= 1 ? "" : " $1");
  }

  // A line is known by how it differs from the least-squares one: in height at the mean of x, and in slope.
  const line = (higher, steeper) => (u) => higher + steeper * (u - fit.arm) + fit.slope * u;
  const draw = (id, at) => byId(id).setAttribute("d", "M" + fit.across.map((u) => `${across(u)} ${up(at(u))}`).join("L"));

  // The sliders count notches from that line, and are the page's only state.
  function show() {
    const [higher, steeper] = [lift.valueAsNumber * fit.lift, turn.valueAsNumber * fit.tilt];
    const at = line(higher, steeper);
    const excess = fit.weight * higher ** 2 + fit.sxx * steeper ** 2;
    draw("line", at);
    byId("residuals").setAttribute("d", points.map(([u, v]) => `M${across(u)} ${up(v)}V${up(at(u))}`).join(""));
    byId("height-value").value = height(fit.height + at(fit.arm));
    byId("intercept-value").value = height(fit.height + at(0));
    byId("slope-value").value = figure(fit.slope + steeper, fit.tilt);
    byId("sse").value = figure(fit.least + excess);
    byId("excess").value = figure(excess);
    lift.setAttribute("aria-valuetext", byId("height-value").value);
    turn.setAttribute("aria-valuetext", byId("slope-value").value);
  }

  byId("playground").addEventListener("input", show);
  addEventListener("pageshow", show); // after Back, a browser may have put the sliders where they were
  byId("reset").addEventListener("click", () => {
    lift.value = turn.value = 0;
    show();
  });

  byId("points").setAttribute("d", points.map(([u, v]) => `M${across(u)} ${up(v)}h0.01`).join(""));
  draw("best", line(0, 0));
  if (fit.own) draw("own", line(...fit.own));
  show();
}

for (const data of document.querySelectorAll("[data-prefix]")) play(data.dataset.prefix);
for (const element of document.querySelectorAll("[hidden]")) element.hidden = false;
