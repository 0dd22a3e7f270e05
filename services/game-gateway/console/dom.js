// Building the page. Whatever a game has named arrives here as a string, and only ever becomes a text node.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {Element} T
 * @param {T} element @param {Record<string, string | number>} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...Child} children */
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...Child} children */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * @template {Element} T
 * @param {string} id @param {new () => T} kind
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${id}`);
  return element;
}

/**
 * Leaves what has not changed in place, so that focus and selected text outlast a refresh.
 * @param {Node} parent @param {Node[]} children
 */
function patch(parent, children) {
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.appendChild(child);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) patch(old, [...child.childNodes]);
    else parent.replaceChild(child, old);
  });
  for (const old of [...parent.childNodes].slice(children.length)) old.remove();
}

/** @param {string} id @param {...Child} children */
export function show(id, ...children) {
  patch(find(id, Element), [...html("div", {}, ...children).childNodes]);
}

/** @param {string} placement @param {?string} [site] */
export const where = (placement, site) => (placement === "local" ? "in the game" : site ? `${placement} ${site}` : placement);

/** @param {string} placement @param {?string} [site] */
export const tag = (placement, site) => html("span", { class: `tag ${placement}` }, where(placement, site));

/** The thin client takes this tab's key. @param {Record<string, string>} what @param {string} text */
export const viewLink = (what, text) => html("a", { href: `../view/#${new URLSearchParams(what)}` }, text);

/** @param {number} unixMs */
export const clock = (unixMs) => new Date(unixMs).toLocaleTimeString([], { hourCycle: "h23" });

/** @param {number} value */
export const ms = (value) => `${value.toFixed(value < 10 ? 1 : 0)} ms`;

/** @param {number} count @param {string} noun */
export const some = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
