// What a filter's bounds keep, and where they can be moved to.

import { codeOf, NO_VALUE, NOT_A_NUMBER, placeOf } from "./axis.js";

/** A filter's ways with a row, as in src/page/rows.rs. */
const BY_RANGE = 0;
const KEEPS = 2;

/** @param {number} value */
export function isLimit(value) {
  return Math.abs(value) < 2 ** 63;
}

/**
 * Whether a recipe has to state the end's value.
 * @param {End} end
 */
export function isWritten(end) {
  return isLimit(end.value) || end.value !== end.original;
}

/** @param {Step} step */
export function endsOf(step) {
  return step.ranges.flatMap(({ ends }) => ends);
}

/** @param {Step} step */
export function isMoved(step) {
  return endsOf(step).some((end) => end.value !== end.original);
}

/**
 * The rule of udfs/core/src/bounds.rs. It holds for codes as it does for values.
 * @param {Bounds} bounds
 * @param {number} value
 * @param {number[]} limits
 */
function keepsValue({ ends, isReversed }, value, [min, max]) {
  const onMin = ends[0].isClosed && value === min;
  const onMax = ends[1].isClosed && value === max;
  if (isReversed) return value < min || value > max || onMin || onMax || Number.isNaN(value);
  return (value > min || onMin) && (value < max || onMax);
}

/**
 * @param {Bounds} bounds
 * @param {number[]} values
 */
export function keepsValues(bounds, values) {
  const limits = bounds.ends.map((end) => end.value);
  const verdicts = values.map((value) => keepsValue(bounds, value, limits));
  return bounds.needsAll ? !verdicts.includes(false) : verdicts.includes(true);
}

/**
 * Sets `passes` by the present bounds.
 * @param {Step} step
 */
export function judge({ ranges, marks, passes }) {
  for (let row = 0; row < marks.length; row++) passes[row] = marks[row] === KEEPS ? 1 : 0;
  if (ranges.length === 0) return;
  const tables = ranges.map((bounds) => {
    const limits = bounds.ends.map((end) => codeOf(bounds.axis, end.value));
    const keeps = bounds.isTaken.map((_, code) => {
      const value = code === NOT_A_NUMBER ? Number.NaN : code;
      return Number(code !== NO_VALUE && keepsValue(bounds, value, limits));
    });
    return { ...bounds.chart, keeps };
  });
  const first = tables[0];
  for (let row = 0; row < marks.length; row++) {
    if (marks[row] !== BY_RANGE) continue;
    if (first.lists === null) {
      passes[row] = first.keeps[first.codes[row]];
    } else if (first.lists.lengths[row] > 0) {
      const length = first.lists.lengths[row] - 1;
      let kept = 0;
      for (let file = 0; file < length; file++) {
        let isWithin = 1;
        for (const { keeps, codes, lists } of tables) {
          isWithin &= keeps[codes[(lists?.starts[row] ?? 0) + file]];
        }
        kept += isWithin;
      }
      passes[row] = Number(kept === length || (kept > 0 && !ranges[0].needsAll));
    }
  }
}

/**
 * The stops that the end's argument accepts, ascending.
 * @param {Bounds} bounds
 * @param {End} end
 */
export function choicesFor({ axis }, end) {
  const fits = end.isInteger ? Number.isSafeInteger : Number.isFinite;
  return axis.stops.filter((stop) => stop === end.original || (isLimit(stop) && fits(stop)));
}

/**
 * @param {number[]} choices
 * @param {(choice: number) => number} distance
 */
function nearest(choices, distance) {
  return choices.reduce((best, choice) => (distance(choice) < distance(best) ? choice : best));
}

/**
 * The value itself if its count would be exact, and else the nearest one whose count is.
 * @param {Bounds} bounds
 * @param {End} end
 * @param {number} value
 */
export function snapped(bounds, end, value) {
  const choices = choicesFor(bounds, end);
  // An integer argument takes no negative number, unless the statistic has them.
  const hasNegatives = choices.some((choice) => choice < 0 && isLimit(choice));
  const fits = !end.isInteger || (Number.isSafeInteger(value) && (value >= 0 || hasNegatives));
  const code = codeOf(bounds.axis, value);
  if (fits && (code % 2 === 0 || bounds.isTaken[code] === 0)) return value;
  return nearest(choices, (choice) => Math.abs(choice - value));
}

/**
 * The value for a slider's place. Each end of the slider goes as far as the data does.
 * @param {Bounds} bounds
 * @param {End} end
 * @param {number} place
 */
export function valueAt(bounds, end, place) {
  const choices = choicesFor(bounds, end);
  if (place === 0) return choices[0];
  if (place === 1) return choices[choices.length - 1];
  return nearest(choices, (choice) => {
    const other = placeOf(bounds.axis, choice);
    return other === 0 || other === 1 ? 2 : Math.abs(other - place);
  });
}
