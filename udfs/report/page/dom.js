// Builds elements. A string only ever becomes a text node, so no data is read as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...(Node | string | null)} children
 */
export function element(tag, classes, ...children) {
  const node = document.createElement(tag);
  if (classes !== "") node.className = classes;
  node.append(...children.filter((child) => child !== null));
  return node;
}

/**
 * @param {string} label
 * @param {() => void} action
 */
export function button(label, action) {
  const node = element("button", "", label);
  node.type = "button";
  node.addEventListener("click", action);
  return node;
}

/** @param {string} id */
export function part(id) {
  const node = document.getElementById(id);
  if (node === null) throw new Error(`the page has no #${id}`);
  return node;
}

/**
 * The step's number and operator, as a link to its card.
 * @param {Step} step
 */
export function stepLink(step) {
  const link = element("a", "name", element("span", "number", String(step.number)), step.op);
  link.href = `#step-${step.number}`;
  link.title = step.op;
  return link;
}

/**
 * A bar whose parts take these shares of its width.
 * @param {Record<string, number>} shares By class.
 */
export function meter(shares) {
  const parts = Object.entries(shares).map(([kind, share]) => {
    const node = element("span", share > 0 ? `${kind} some` : kind);
    node.style.width = `${100 * (share || 0)}%`;
    return node;
  });
  return element("div", "meter", ...parts);
}
