// The slider and the number field that move one end of a filter's range.

import { placeOf } from "./axis.js";
import { choicesFor, isLimit, isWritten, snapped, valueAt } from "./bounds.js";
import { element } from "./dom.js";

const SLIDER_STEPS = 1000;
/** @type {Record<string, number | undefined>} How many stops each key moves by. */
const STRIDES = {
  ArrowRight: 1,
  ArrowUp: 1,
  PageUp: 10,
  ArrowLeft: -1,
  ArrowDown: -1,
  PageDown: -10,
};

/**
 * @param {Bounds} bounds
 * @param {End} end
 * @param {string} argument
 * @param {() => void} onMove
 */
export function control(bounds, end, argument, onMove) {
  const slider = element("input", "");
  Object.assign(slider, { type: "range", max: SLIDER_STEPS, ariaLabel: argument });
  const field = element("input", "");
  // An empty field stands for the recipe's own bound.
  const placeholder = isLimit(end.original) ? String(end.original) : "no limit";
  Object.assign(field, { type: "number", step: "any", placeholder });
  const hint = element("span", "hint");
  hint.role = "status";

  /** @param {HTMLInputElement | null} source The one in use, which is left as it is. */
  const show = (source) => {
    const text = isWritten(end) ? String(end.value) : "";
    if (source !== slider) slider.valueAsNumber = SLIDER_STEPS * placeOf(bounds.axis, end.value);
    if (source !== field) field.value = text;
    slider.ariaValueText = text || "no limit";
    hint.textContent = "";
  };
  const move = (/** @type {number} */ value, /** @type {HTMLInputElement | null} */ source) => {
    const isNew = value !== end.value;
    end.value = value;
    show(source);
    if (isNew) onMove();
  };

  slider.addEventListener("input", () => {
    move(valueAt(bounds, end, slider.valueAsNumber / SLIDER_STEPS), slider);
  });
  slider.addEventListener("change", () => show(null));
  for (const event of ["input", "change"]) {
    field.addEventListener(event, () => {
      const typed = field.valueAsNumber;
      const value = Number.isNaN(typed) ? end.original : snapped(bounds, end, typed);
      move(value, event === "input" ? field : null);
      if (value !== typed && !Number.isNaN(typed)) {
        hint.textContent = `Using ${value}, the nearest value that this page counts exactly.`;
      }
    });
  }
  for (const input of [slider, field]) {
    input.addEventListener("keydown", (event) => {
      const stride = STRIDES[event.key];
      if (stride === undefined || (input === field && /Left|Right/.test(event.key))) return;
      event.preventDefault();
      const choices = choicesFor(bounds, end);
      const ahead =
        stride > 0
          ? choices.filter((choice) => choice > end.value)
          : choices.filter((choice) => choice < end.value).reverse();
      move(ahead.slice(0, Math.abs(stride)).at(-1) ?? end.value, null);
    });
  }
  show(null);
  const label = element("label", "", element("code", "", argument), field);
  return { slider, label, hint, reset: () => move(end.original, null) };
}
