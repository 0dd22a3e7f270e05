// Building the page. Whatever a game has named arrives here as a string, and only ever becomes a text node.

import { TAB } from "./api.js";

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
    if (old instanceof Element && child instanceof Element && old.tagName === child.tagName) {
      for (const name of old.getAttributeNames()) if (!child.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of child.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, [...child.childNodes]);
    } else if (!old) parent.appendChild(child);
    else if (!old.isEqualNode(child)) parent.replaceChild(child, old);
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

/** The thin client takes this tab's key, which must be able to make a session. @param {Record<string, string>} what @param {string} text */
export const viewLink = (what, text) => document.body.dataset.role === "admin" && html("a", { href: `../view/#${new URLSearchParams({ ...what, tab: TAB })}` }, text);

/** @param {number} unixMs */
export const clock = (unixMs) => new Date(unixMs).toLocaleTimeString([], { hourCycle: "h23" });

/** @param {number} value */
export const ms = (value) => `${value.toFixed(value < 10 ? 1 : 0)} ms`;

/** @param {number} count @param {string} noun */
export const some = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
