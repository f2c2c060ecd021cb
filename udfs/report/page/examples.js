// Shows rows: their texts and pictures, and for a filter those on either side of a bound.

import { codeOf, NOT_A_NUMBER } from "./axis.js";
import { isLimit, keepsValues } from "./bounds.js";
import { isJudged } from "./count.js";
import { element } from "./dom.js";
import { counted, measured } from "./wording.js";

const NEIGHBOURS = 3;

/**
 * With signs for the characters that have no shape. In a change, line ends and tabs have one too.
 * @param {string} text
 * @param {boolean} isChange
 */
function visible(text, isChange) {
  return text.replace(/[\p{Cc}\u200b\u202a-\u202e\u2066-\u2069\ufeff]/gu, (character) => {
    if (character === "\n") return isChange ? "↵\n" : character;
    if (character === "\t") return isChange ? "⇥" : character;
    return `⟨${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`;
  });
}

/**
 * Line breaks would use up a preview's few lines, so the style shows signs for them there.
 * @param {string} text
 */
function withBreaks(text) {
  return text.split(/(\n+)/).map((run) => (run[0] === "\n" ? element("span", "break", run) : run));
}

/**
 * What is left out of the middle of a long removal or addition is part of it.
 * @param {Example["pieces"]} pieces
 * @param {number} index
 */
function signOf(pieces, index) {
  const [left, own, right] = [-1, 0, 1]
    .map((offset) => pieces[index + offset])
    .map((piece) => (typeof piece === "string" ? piece[0] : null));
  return own ?? (left === right ? left : null) ?? "=";
}

/**
 * @param {Example} example
 * @param {string} title
 * @param {string} signs The kinds of piece to show.
 */
export function exampleCard(example, title, signs = "=") {
  const pieces = example.pieces.flatMap((piece, index) => {
    if (!signs.includes(signOf(example.pieces, index))) return null;
    if (typeof piece === "number")
      return element("span", "skipped", `${counted(piece, "character")} not shown`);
    const text = visible(piece.slice(1), piece[0] !== "=");
    return piece[0] === "="
      ? withBreaks(text)
      : element(piece[0] === "-" ? "del" : "ins", "", text);
  });
  const text = element("div", "text", ...pieces);
  if (pieces.length === 0) text.append(element("span", "skipped", "empty"));
  text.title = "Click to see more, with its line breaks";
  text.addEventListener("click", () => {
    text.classList.add("open");
    text.title = "";
  });
  const origin = element("bdi", "origin", example.origin ?? "");
  origin.title = example.origin ?? "";
  const about = element("div", "about", element("b", "", title), origin);
  const pictures = (example.pictures ?? []).map((src) =>
    Object.assign(element("img", ""), { src, alt: "A thumbnail of the row’s media" }),
  );
  if (pictures.length === 0) return element("div", "example", about, text);
  const strip = element("div", "pictures", ...pictures);
  return element("div", "example", about, strip, example.pieces.length > 0 ? text : null);
}

/**
 * @param {string} kind
 * @param {string} title
 * @param {HTMLElement[]} cards
 */
function sideOf(kind, title, cards) {
  const none = cards.length === 0 ? element("p", "none", "No such row to show.") : null;
  return element("div", `side ${kind}`, element("h4", "", title), none, ...cards);
}

/**
 * The rows that the filter drops and keeps. If it has bounds, those nearest to `end`.
 * @param {Step} step
 * @param {End | undefined} end
 */
export function sides(step, end) {
  const place = step.ranges.findIndex(({ ends }) => end !== undefined && ends.includes(end));
  const bounds = step.ranges.at(Math.max(place, 0)) ?? null;
  const rows = step.examples
    .filter((example) => example !== null)
    .filter(({ row }) => row === null || isJudged(step, row))
    .flatMap((example) => {
      const { row } = example;
      const values = (example.values[Math.max(place, 0)] ?? []).map(Number);
      const isWithin = bounds !== null && keepsValues(bounds, values);
      if (row === null) return bounds === null ? [] : [{ example, values, isKept: isWithin }];
      const isKept = step.passes[row] === 1;
      // Another of the step's ranges has dropped it.
      return isWithin && !isKept && step.ranges.length > 1 ? [] : [{ example, values, isKept }];
    });
  /** @type {(values: number[], end: End) => number} */
  const distance = (values, { value: limit }) =>
    Math.min(...values.map((value) => Math.abs(value - limit)).filter((gap) => gap >= 0));
  const cards = (/** @type {boolean} */ isKept) => {
    let shown = rows.filter((row) => row.isKept === isKept);
    if (bounds !== null && end !== undefined) {
      // Outside the range, a row is only near the end that it lies beyond.
      const other = bounds.ends[1 - bounds.ends.indexOf(end)];
      const isOutside = isKept === bounds.isReversed;
      shown = shown
        .filter(({ values }) => !isOutside || distance(values, end) <= distance(values, other))
        .sort((a, b) => distance(a.values, end) - distance(b.values, end));
    }
    return shown
      .slice(0, NEIGHBOURS)
      .map(({ example, values }) => exampleCard(example, values.map(measured).join(", ")));
  };
  const both = [sideOf("dropped", "Dropped", cards(false)), sideOf("kept", "Kept", cards(true))];
  // In the order that they have on the chart.
  return bounds !== null && (end === bounds.ends[1]) !== bounds.isReversed ? both.reverse() : both;
}

/**
 * The end to show first: one that has rows beyond it, or else any limit.
 * @param {Bounds[]} ranges
 */
export function tellingEnd(ranges) {
  const cutting = ranges.flatMap(({ ends, axis, isTaken }) =>
    ends.filter(({ value }, index) => {
      const code = codeOf(axis, value);
      const beyond = index === 0 ? [NOT_A_NUMBER + 1, code] : [code + 1];
      return isLimit(value) && isTaken.subarray(...beyond).includes(1);
    }),
  );
  const limits = ranges.flatMap(({ ends }) => ends).filter((end) => isLimit(end.value));
  return cutting[0] ?? limits.at(ranges[0]?.isReversed ? 0 : -1);
}
