// Places values on an axis, and codes them as src/axis.rs does.

export const NO_VALUE = 0;
export const NOT_A_NUMBER = 1;
/** The share of a chart's width, on each side, for values beyond the axis. */
export const GUTTER = 0.03;

/**
 * The index of the first stop that is not below the value.
 * @param {Axis} axis
 * @param {number} value
 */
export function stopFrom(axis, value) {
  return axis.stops.findIndex((stop) => stop >= value);
}

/**
 * @param {Axis} axis
 * @param {number} value
 */
export function codeOf(axis, value) {
  const index = stopFrom(axis, value);
  return 2 * index + (axis.stops[index] === value ? 2 : 1);
}

/**
 * From 0 to 1 across a chart.
 * @param {Axis} axis
 * @param {number} value
 */
export function placeOf({ stops, edges, knee }, value) {
  const [first, last] = [stops[edges[0]], stops[edges[edges.length - 1]]];
  if (value < first) return 0;
  if (value > last) return 1;
  const warp = (/** @type {number} */ plain) => (knee === null ? plain : Math.log1p(plain / knee));
  return GUTTER + ((1 - 2 * GUTTER) * (warp(value) - warp(first))) / (warp(last) - warp(first));
}
