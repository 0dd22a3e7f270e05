// `@fogline/rapier`: the game's own `@dimforge/rapier3d-compat`, with Fogline installed in it.
//
// It names that package as `#rapier`, so that an alias of the package's own name to this one does not come back here.

import * as rapier from "#rapier";

import { install } from "./install.js";

install(rapier);

export * from "#rapier";
export { default } from "#rapier";
