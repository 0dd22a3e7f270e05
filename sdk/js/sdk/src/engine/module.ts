// The module that has the physics and crowd engines.

import { compile } from "../library.js";

export const compileEngine = (): Promise<WebAssembly.Module> => compile(new URL("../engine.wasm", import.meta.url));
