// Takes a section's rows through its steps, with the present bounds.

import { isMoved } from "./bounds.js";

const NEVER = 0xffffffff;
/** Fates among duplicates, as in src/page/rows.rs. From 2, it names the row that stayed. */
const STAYS = 0;
const GOES = 1;

/**
 * Whether the step's values for the row mean something.
 * @param {Step} step
 * @param {number} row
 */
export function isMeasured({ home, stage }, row) {
  return home.rejections[row] === 0 || home.rejections[row] > stage + 1;
}

/**
 * Whether the row gets to the step, and the step does not fail on it.
 * @param {Step} step
 * @param {number} row
 */
export function isJudged({ home, stage }, row) {
  return home.stops[row] >= stage && home.rejections[row] !== stage + 1;
}

/** @param {Section} section */
export function count(section) {
  const { rejections, stops } = section;
  let rows = new Uint32Array(section.rows).map((_, row) => row);
  stops.fill(NEVER);

  /**
   * @param {number} stage
   * @param {Uint32Array} sizes
   * @param {Uint8Array | null} passes
   * @returns {Tally}
   */
  const pass = (stage, sizes, passes) => {
    const tally = { rows: 0, bytes: 0, rejected: 0 };
    for (let index = 0; index < rows.length; index++) {
      const row = rows[index];
      if (rejections[row] === stage + 1) {
        tally.rejected++;
        stops[row] = stage;
      } else if (passes !== null && passes[row] === 0) {
        stops[row] = stage;
      } else {
        tally.bytes += sizes[row];
        rows[tally.rows++] = row;
      }
    }
    rows = rows.subarray(0, tally.rows);
    return tally;
  };

  section.read = pass(0, section.sizes, null);
  let [hasMoved, isEstimate] = [false, false];
  for (const step of section.steps) {
    const arriving = rows.length;
    const passes = step.kind === "chooses" ? choose(step, rows) : step.passes;
    if (step.quota !== null) select(step.quota, rows, passes, hasMoved);
    step.out = pass(step.stage, step.sizes, passes.length > 0 ? passes : null);
    step.judged = arriving - step.out.rejected;
    if (step.kind === "maps") {
      const before = (section.steps[step.stage - 2] ?? section).sizes;
      step.changed = rows.reduce((sum, row) => sum + step.marks[row], 0);
      step.growth = step.out.bytes - rows.reduce((sum, row) => sum + before[row], 0);
    }
    isEstimate ||= hasMoved && step.kind === "chooses";
    hasMoved ||= isMoved(step);
    step.isEstimate = isEstimate;
  }
}

/**
 * Of a cluster whose first row no longer gets here, the first that does stays.
 * @param {Step} step
 * @param {Uint32Array} rows
 */
function choose(step, rows) {
  const passes = new Uint8Array(step.marks.length);
  const isReplaced = new Uint8Array(step.marks.length);
  for (const row of rows) {
    const fate = step.marks[row];
    if (fate === STAYS) {
      passes[row] = 1;
    } else if (fate !== GOES && !isJudged(step, fate - 2) && !isReplaced[fate - 2]) {
      passes[row] = 1;
      isReplaced[fate - 2] = 1;
    }
  }
  return passes;
}

/**
 * Nothing says which rows a selector would take of others than it has seen, but its quota says how many.
 * @param {NonNullable<Step["quota"]>} quota
 * @param {Uint32Array} rows
 * @param {Uint8Array} passes
 * @param {boolean} hasMoved
 */
function select(quota, rows, passes, hasMoved) {
  let passing = rows.reduce((sum, row) => sum + passes[row], 0);
  if (!hasMoved) {
    if (quota.count === null) quota.ratio ??= passing / Math.max(rows.length, 1);
    return;
  }
  const wanted = Math.min(quota.count ?? Infinity, Math.floor((quota.ratio ?? 1) * rows.length));
  for (const row of rows) {
    const change = Math.sign(wanted - passing);
    if (change !== 0 && passes[row] === (change > 0 ? 0 : 1)) {
      passes[row] += change;
      passing += change;
    }
  }
}

/**
 * What is left at the end of a section.
 * @param {Section} section
 */
export function outcomeOf(section) {
  const last = section.steps.at(-1);
  return { ...(last?.out ?? section.read), isEstimate: last?.isEstimate ?? false };
}
