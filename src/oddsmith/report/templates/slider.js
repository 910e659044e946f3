"use strict";
const element = (id) => document.getElementById(id);
const counts = JSON.parse(element("counts").textContent);
const slider = element("threshold");
const reach = counts.last + counts.step;
const BARS = 50;

// Counts exist only at the stored thresholds, so every other one is rounded to the nearest.
function nearest(threshold) {
  const gaps = counts.thresholds.map((stored) => Math.abs(stored - threshold));
  return gaps.indexOf(Math.min(...gaps));
}

let position = nearest(counts.start);
const chosen = () => counts.classes[element("class").selectedIndex];
const digits = (value, most) => value.toLocaleString("en", { maximumSignificantDigits: most });
const amount = (value) => (value < 100 ? digits(value, 3) : Math.round(value).toLocaleString("en"));
const share = (part, whole) => (whole > 0 ? `${((100 * part) / whole).toFixed(1)}%` : "undefined");

function costs() {
  const pair = ["cost-fp", "cost-fn"].map((id) => element(id).valueAsNumber);
  return pair.every((cost) => cost > 0 && cost < Infinity) ? pair : null;
}

// Each class's histogram, on its own scale: events above the middle, and the others below.
function bars(flagged, total, direction) {
  const inner = Array.from({ length: BARS - 1 }, (_, bar) => nearest((reach * (bar + 1)) / BARS));
  const above = [total, ...inner.map((at) => flagged[at]), 0];
  const sizes = above.slice(1).map((rest, bar) => above[bar] - rest);
  const scale = (48 * direction) / (Math.max(...sizes) || 1);
  const width = 100 / BARS;
  return sizes.map((size, bar) => `M${bar * width} 50v${size * scale}h${width * 0.9}V50z`).join("");
}

function showClass() {
  const entry = chosen();
  for (const label of document.querySelectorAll("[data-name]")) {
    label.textContent = entry[label.dataset.name];
  }
  element("event-bars").setAttribute("d", bars(entry.tp, entry.events, -1));
  element("other-bars").setAttribute("d", bars(entry.fp, entry.others, 1));
  showCounts();
}

function showCounts() {
  const { events, others } = chosen();
  const [tp, fp] = [chosen().tp[position], chosen().fp[position]];
  const [fn, tn, total] = [events - tp, others - fp, events + others];
  const threshold = counts.thresholds[position];
  const prices = costs();
  const cost = (alarms, misses) => (prices[0] * alarms + prices[1] * misses) / total;
  const texts = {
    "threshold-value": digits(threshold, 4),
    tp: amount(tp),
    fp: amount(fp),
    fn: amount(fn),
    tn: amount(tn),
    recall: share(tp, events),
    precision: share(tp, tp + fp),
    specificity: share(tn, others),
    accuracy: share(tp + tn, total),
    majority: share(Math.max(events, others), total),
    cost: prices ? digits(cost(fp, fn), 3) : "n/a",
    "plain-cost": prices ? digits(Math.min(cost(others, 0), cost(0, events)), 3) : "n/a",
    advice: prices
      ? `These costs imply a threshold of ${digits(prices[0] / (prices[0] + prices[1]), 3)}, ` +
        "if the probabilities are calibrated."
      : "Both costs must be numbers above 0.",
  };
  for (const [id, text] of Object.entries(texts)) element(id).textContent = text;
  const x = Math.min((100 * threshold) / reach, 100);
  for (const end of ["x1", "x2"]) element("marker").setAttribute(end, x);
  element("flagged-zone").setAttribute("x", x);
}

function moveTo(threshold) {
  position = nearest(threshold);
  slider.value = counts.thresholds[position];
  showCounts();
}

function followCosts() {
  const prices = costs();
  moveTo(prices ? prices[0] / (prices[0] + prices[1]) : counts.thresholds[position]);
}

slider.addEventListener("input", () => moveTo(slider.valueAsNumber));
element("cost-fp").addEventListener("input", followCosts);
element("cost-fn").addEventListener("input", followCosts);
element("class").addEventListener("change", showClass);
showClass();
