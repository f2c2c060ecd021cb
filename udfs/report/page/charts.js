// Draws a statistic over the rows that reach its step, by whether the step keeps them.

import { GUTTER, NO_VALUE, NOT_A_NUMBER, placeOf } from "./axis.js";
import { isLimit } from "./bounds.js";
import { isJudged } from "./count.js";
import { element, meter } from "./dom.js";
import { counted, grouped, measured, percent, tickLabel } from "./wording.js";

const SVG = "http://www.w3.org/2000/svg";

/**
 * How many values with each code belong to dropped rows, and how many to kept ones.
 * @param {Step} step
 * @param {Chart} chart
 * @param {number} size
 */
function countCodes(step, { codes, lists }, size) {
  const counts = [new Uint32Array(size), new Uint32Array(size)];
  for (let row = 0; row < step.passes.length; row++) {
    if (!isJudged(step, row)) continue;
    const side = counts[step.passes[row]];
    if (lists === null) {
      side[codes[row]]++;
    } else {
      const end = lists.starts[row] + lists.lengths[row] - 1;
      for (let index = lists.starts[row]; index < end; index++) side[codes[index]]++;
      if (lists.lengths[row] === 0) side[NO_VALUE]++;
    }
  }
  return counts;
}

/**
 * The axis' bins, and one on each side for what lies beyond it. A bin's codes end before `to`.
 * @param {Axis} axis
 */
function binsOf(axis) {
  const { stops, edges } = axis;
  const inner = edges.slice(1).map((edge, index) => ({
    from: 2 * edges[index] + 2,
    to: 2 * edge + (index === edges.length - 2 ? 3 : 2),
    left: placeOf(axis, stops[edges[index]]),
    right: placeOf(axis, stops[edge]),
    name: `From ${measured(stops[edges[index]])} to ${measured(stops[edge])}`,
  }));
  const [first, last] = [stops[edges[0]], stops[edges[edges.length - 1]]];
  const below = { from: 2, to: inner[0].from, name: `Below ${measured(first)}` };
  const above = { from: inner[inner.length - 1].to, name: `Above ${measured(last)}` };
  return [
    { ...below, left: 0, right: GUTTER / 2 },
    ...inner,
    { ...above, to: 2 * stops.length + 1, left: 1 - GUTTER / 2, right: 1 },
  ];
}

/**
 * @param {Step} step
 * @param {Chart} chart
 * @param {Axis} axis
 * @param {HTMLElement | null} sliders They go between the bars and the axis' labels.
 * @returns {View}
 */
export function histogram(step, chart, axis, sliders) {
  const bins = binsOf(axis).map((bin) => ({ ...bin, kept: 0, dropped: 0 }));
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 1000 100");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.setAttribute("role", "img");
  const [droppedBars, keptBars] = ["dropped", "kept"].map((kind) => {
    const path = svg.appendChild(document.createElementNS(SVG, "path"));
    path.classList.add(kind);
    return path;
  });
  const ends = step.ranges.find((bounds) => bounds.chart === chart)?.ends ?? [];
  const lines = ends.map(() => ({ now: element("i", "bound"), was: element("i", "bound was") }));
  const plot = element("div", "plot", svg, ...lines.flatMap(({ now, was }) => [was, now]));
  const ticks = axis.ticks.map((tick) => {
    const label = element("span", "", tickLabel(tick));
    label.style.left = `${100 * placeOf(axis, tick)}%`;
    return label;
  });
  const remark = element("span", "remark");
  let summary = "";
  plot.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    const bin = bins.findLast(({ left }) => left <= (event.clientX - box.left) / box.width);
    if (bin === undefined) return;
    remark.textContent = `${bin.name}: ${grouped(bin.kept)} kept, ${grouped(bin.dropped)} dropped`;
  });
  plot.addEventListener("pointerleave", () => {
    remark.textContent = summary;
  });

  const update = () => {
    const [dropped, kept] = countCodes(step, chart, 2 * axis.stops.length + 1);
    for (const bin of bins) {
      bin.kept = kept.subarray(bin.from, bin.to).reduce((sum, one) => sum + one, 0);
      bin.dropped = dropped.subarray(bin.from, bin.to).reduce((sum, one) => sum + one, 0);
    }
    // Bins differ in width, so it is a bar's area that counts.
    const densities = bins.map((bin) => (bin.kept + bin.dropped) / (bin.right - bin.left));
    const tallest = Math.max(...densities);
    let [all, lower] = ["", ""];
    for (const [index, bin] of bins.entries()) {
      if (densities[index] === 0) continue;
      const height = Math.max(1.5, (98 * densities[index]) / tallest);
      const [left, width] = [1000 * bin.left, 1000 * (bin.right - bin.left)];
      const gap = Math.min(2, width / 5);
      const bar = (/** @type {number} */ bottom, /** @type {number} */ top) =>
        `M${left + gap / 2} ${100 - bottom}V${100 - top}h${width - gap}V${100 - bottom}z`;
      const split = (height * bin.kept) / (bin.kept + bin.dropped);
      if (bin.kept > 0) lower += bar(0, split);
      if (bin.dropped > 0) all += bar(split, height);
    }
    keptBars.setAttribute("d", lower);
    droppedBars.setAttribute("d", all);
    for (const [index, { value, original }] of ends.entries()) {
      const { now, was } = lines[index];
      now.style.left = `${100 * placeOf(axis, value)}%`;
      now.hidden = !isLimit(value);
      was.style.left = `${100 * placeOf(axis, original)}%`;
      was.hidden = !isLimit(original) || value === original;
    }
    const [missing, invalid] = [NO_VALUE, NOT_A_NUMBER].map((code) => kept[code] + dropped[code]);
    const remarks = [
      step.judged === 0 && "no row reaches this step",
      chart.lists !== null && "each value of each row",
      missing > 0 && `${counted(missing, "row")} with no value`,
      invalid > 0 && `${grouped(invalid)} NaN`,
      axis.knee !== null && "log scale",
    ];
    summary = remarks.filter(Boolean).join(" · ");
    remark.textContent = summary;
    svg.setAttribute("aria-label", `Histogram of ${chart.name} for ${counted(step.judged, "row")}`);
  };
  const keys = ends.length > 0 ? ["kept", "dropped"] : [];
  const legend = keys.map((kind) => element("span", `key ${kind}`, kind));
  const caption = element("figcaption", "", element("code", "", chart.name), remark, ...legend);
  const body = element("div", "scale", plot, sliders, element("div", "ticks", ...ticks));
  return { node: element("figure", ends.length > 0 ? "" : "minor", caption, body), update };
}

/**
 * @param {Step} step
 * @param {Chart} chart
 * @returns {View}
 */
export function labelChart(step, chart) {
  const names = ["(no label)", "(others)", ...chart.labels];
  const list = element("div", "labels");
  const update = () => {
    const [dropped, kept] = countCodes(step, chart, names.length);
    const codes = [...chart.labels.map((_, index) => index + 2), 1, 0];
    const cells = codes
      .filter((code) => kept[code] + dropped[code] > 0)
      .flatMap((code) => [
        element("bdi", "", names[code]),
        meter({ kept: kept[code] / step.judged, dropped: dropped[code] / step.judged }),
        element("span", "figure", percent(kept[code] + dropped[code], step.judged)),
      ]);
    list.replaceChildren(...cells);
  };
  const caption = element("figcaption", "", element("code", "", chart.name));
  return { node: element("figure", "minor", caption, list), update };
}
