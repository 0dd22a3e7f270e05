// Finds the elements of index.html.

export function element<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export const hasTouchScreen = matchMedia("(pointer: coarse)").matches;
