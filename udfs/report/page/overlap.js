// How far the filters of a section drop the same rows, whatever their order.

import { endsOf } from "./bounds.js";
import { isMeasured } from "./count.js";
import { element, stepLink } from "./dom.js";
import { grouped, percent } from "./wording.js";

/** Pairs are counted for so many filters: those that drop most. */
const MOST_PAIRED = 12;

/**
 * A bit for each row that the filter drops.
 * @param {Step} step
 */
function dropsOf(step) {
  const bits = new Int32Array(Math.ceil(step.passes.length / 32));
  for (let row = 0; row < step.passes.length; row++) {
    if (step.passes[row] === 0 && isMeasured(step, row)) bits[row >>> 5] |= 1 << row;
  }
  return bits;
}

/**
 * How many bits both have.
 * @param {Int32Array} left
 * @param {Int32Array} right
 */
function shared(left, right) {
  let count = 0;
  for (let index = 0; index < left.length; index++) {
    let bits = left[index] & right[index];
    bits -= (bits >>> 1) & 0x55555555;
    bits = (bits & 0x33333333) + ((bits >>> 2) & 0x33333333);
    count += Math.imul((bits + (bits >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
  }
  return count;
}

/**
 * @param {Step[]} steps The filters of one section.
 * @returns {View}
 */
export function overlapView(steps) {
  const filters = steps.map((step) => ({ step, limits: "", bits: new Int32Array(0), drops: 0 }));
  const table = element("table", "overlap");
  const update = () => {
    const once = new Int32Array(Math.ceil(steps[0].home.rows / 32));
    const twice = once.slice();
    for (const filter of filters) {
      const limits = `[${endsOf(filter.step).map((end) => end.value)}]`;
      if (limits !== filter.limits) {
        const bits = dropsOf(filter.step);
        Object.assign(filter, { limits, bits, drops: shared(bits, bits) });
      }
      for (let index = 0; index < once.length; index++) {
        twice[index] |= once[index] & filter.bits[index];
        once[index] |= filter.bits[index];
      }
    }
    const largest = filters.toSorted((a, b) => b.drops - a.drops).slice(0, MOST_PAIRED);
    const paired = filters.filter((filter) => largest.includes(filter));
    const titles = [
      "Filter",
      "Drops",
      "Only it",
      ...paired.map(({ step }) => `and ${step.number}`),
    ];
    const lines = filters.map(({ step, bits, drops }) => {
      const pairs = paired.map((other) => {
        if (other.step === step) return element("td", "self");
        const both = shared(bits, other.bits);
        const cell = element("td", "both", grouped(both));
        cell.title = `${percent(both, drops)} of what step ${step.number} drops`;
        cell.style.setProperty("--share", `${drops === 0 ? 0 : (55 * both) / drops}%`);
        return cell;
      });
      const name = element("th", "", stepLink(step));
      name.scope = "row";
      const own = [drops, drops - shared(bits, twice)].map((rows) =>
        element("td", "", grouped(rows)),
      );
      return element("tr", "", name, ...own, ...pairs);
    });
    const head = element("tr", "", ...titles.map((title) => element("th", "", title)));
    table.replaceChildren(element("thead", "", head), element("tbody", "", ...lines));
  };
  const about =
    "Each filter on every row, whether another drops it first or not. “Only it” counts the rows " +
    "that no other filter drops; the columns after it, those that two filters both drop.";
  return {
    node: element("div", "", element("p", "summary", about), element("div", "wide", table)),
    update,
  };
}
