// Reads the page's data. The columns come in the order that src/page/rows.rs writes them.

import { columnReader } from "./bits.js";
import { judge } from "./bounds.js";

/** @typedef {ReturnType<typeof columnReader>} Reader */

/**
 * @param {PageJson} json
 * @param {string} packed
 * @returns {Report}
 */
export function load(json, packed) {
  const next = columnReader(packed);
  for (const step of json.steps) {
    for (const example of [...step.examples, ...step.clusters.flatMap(({ rows }) => rows)]) {
      if (!example?.pictures) continue;
      const files = example.pictures.map((place) => json.pictures[Number(place)]);
      example.pictures = files.map((file) => `data:image/jpeg;base64,${file}`);
    }
  }
  const sections = json.sections.map((rows, index) => {
    /** @type {Section} */
    const section = {
      rows,
      sizes: next(rows),
      rejections: next(rows),
      stops: new Uint32Array(rows),
      read: { rows: 0, bytes: 0, rejected: 0 },
      steps: [],
    };
    for (const step of json.steps) {
      if (step.section === index) section.steps.push(loadStep(step, section, next));
    }
    return section;
  });
  return { ...json, sections, steps: sections.flatMap((section) => section.steps) };
}

/**
 * @param {StepJson} json
 * @param {Section} home
 * @param {Reader} next
 * @returns {Step}
 */
function loadStep(json, home, next) {
  let sizes = (home.steps.at(-1) ?? home).sizes;
  if (json.kind === "maps") {
    const before = sizes;
    sizes = next(home.rows).map((zigzag, row) => before[row] + ((zigzag >>> 1) ^ -(zigzag & 1)));
  }
  const marks = next(json.kind === "reshapes" ? 0 : home.rows);
  const charts = json.charts.map((chart) => loadChart(chart, home.rows, next));
  const step = {
    ...json,
    stage: home.steps.length + 1,
    home,
    ranges: json.ranges.flatMap((range, index) => loadBounds(range, charts[index]) ?? []),
    charts,
    sizes,
    marks,
    passes: new Uint8Array(json.kind === "filters" ? home.rows : 0),
    judged: 0,
    changed: 0,
    growth: 0,
    out: home.read,
    isEstimate: false,
  };
  if (json.kind === "filters") judge(step);
  return step;
}

/**
 * @param {ChartJson} json
 * @param {number} rows
 * @param {Reader} next
 * @returns {Chart}
 */
function loadChart({ name, isList, labels, axis }, rows, next) {
  let lists = null;
  let values = rows;
  if (isList) {
    lists = { lengths: next(rows), starts: new Uint32Array(rows) };
    values = 0;
    for (let row = 0; row < rows; row++) {
      lists.starts[row] = values;
      values += Math.max(lists.lengths[row] - 1, 0);
    }
  }
  const numeric = axis && { ...axis, stops: axis.stops.map(Number) };
  return { name, labels, axis: numeric, lists, codes: next(values) };
}

/**
 * @param {StepJson["ranges"][0]} range
 * @param {Chart} chart
 * @returns {Bounds | null}
 */
function loadBounds(range, chart) {
  if (chart.axis === null) return null;
  const isTaken = new Uint8Array(2 * chart.axis.stops.length + 1);
  for (const code of chart.codes) isTaken[code] = 1;
  const ends = range.ends.map((end) => ({
    ...end,
    value: Number(end.value),
    original: Number(end.value),
  }));
  return { ...range, ends, chart, axis: chart.axis, isTaken };
}
