// Numbers, written for people and for recipes.

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const MEASURED = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 5 });
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 6 });

/** @param {number} count */
export function grouped(count) {
  return GROUPED.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * A share that reads as 0% or 100% only if it is.
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  if (whole === 0) return "–";
  if (part === 0 || part === whole) return `${(100 * part) / whole}%`;
  if (part * 1000 < whole) return "<0.1%";
  if (part < whole && part * 1000 > whole * 999) return ">99.9%";
  return `${((100 * part) / whole).toFixed(1)}%`;
}

/** @param {number} bytes */
export function byteSize(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  let [size, unit] = [bytes, 0];
  for (; size >= 999.95 && unit < units.length - 1; unit++) size /= 1000;
  return `${size.toFixed(unit === 0 ? 0 : 1)} ${units[unit]}`;
}

/** @param {number} value */
export function measured(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-6)) return String(Number(value.toPrecision(5)));
  return (size >= 1e4 ? GROUPED : MEASURED).format(value);
}

/** @param {number} value */
export function tickLabel(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential();
  return size >= 1e4 ? COMPACT.format(value) : String(value);
}

/**
 * Every digit, in a form that YAML 1.1 reads as a number too.
 * @param {number} value
 */
export function yamlNumber(value) {
  const text = Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
  return text.replace(/^(-?\d)e/, "$1.0e");
}

/**
 * What a count on the page comes to in the whole data set, or null if they are the same.
 * @param {Report} report
 * @param {number} count
 */
export function scaled(report, count) {
  const held = report.sections[0]?.rows ?? 0;
  return held === 0 || held === report.totalRows ? null : (count * report.totalRows) / held;
}

/**
 * An estimate, without digits that would only look exact.
 * @param {number} count
 */
export function roughly(count) {
  return grouped(Number(count.toPrecision(3)));
}
