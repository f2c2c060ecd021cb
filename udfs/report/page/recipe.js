// The lines that put the moved bounds into the recipe.

import { endsOf, isMoved, isWritten } from "./bounds.js";
import { button, element } from "./dom.js";
import { yamlNumber } from "./wording.js";

/** @param {Step} step */
function linesOf(step) {
  const ends = endsOf(step).filter((end) => end.argument !== null && isWritten(end));
  const settings = ends.map((end) => `      ${end.argument}: ${yamlNumber(end.value)}\n`);
  return `  - ${step.op}:  # step ${step.number}\n${settings.join("")}`;
}

/**
 * It is hidden until a bound of one of the steps is moved.
 * @param {Step[]} steps
 * @param {() => void} reset
 * @returns {View}
 */
export function recipeLines(steps, reset) {
  const lines = element("pre", "lines");
  const copy = button("Copy", async () => {
    try {
      await navigator.clipboard.writeText(lines.textContent ?? "");
      copy.textContent = "Copied";
    } catch {
      // A browser can refuse a file the clipboard.
      getSelection()?.selectAllChildren(lines);
      copy.textContent = "Selected";
    }
  });
  const advice = element("span", "", "Paste into the recipe, and keep a step’s other arguments.");
  const actions = element("div", "actions", advice, copy, button("Reset", reset));
  const node = element("div", "recipe", lines, actions);
  const update = () => {
    lines.textContent = steps.filter(isMoved).map(linesOf).join("");
    node.hidden = lines.textContent === "";
    copy.textContent = "Copy";
  };
  return { node, update };
}
