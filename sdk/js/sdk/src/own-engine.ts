// `@fogline/sdk/own-engine`, for a game that has a physics engine already. Its page loads no second one.

import { compile } from "./library.js";
import { BaseSession, type SessionOptions } from "./session.js";

export * from "./common.js";

export class OwnEngineSession extends BaseSession {
  /** Loads the module and starts a session. It fails only if that does not load, or on a bad setting. */
  static async start(options: SessionOptions = {}): Promise<OwnEngineSession> {
    return new OwnEngineSession().open(await compile(new URL("./session.wasm", import.meta.url)), options);
  }
}
