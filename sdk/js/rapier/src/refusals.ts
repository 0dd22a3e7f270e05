// Tells a command that the SDK has refused, which keeps a body in the game, from a fault, which ends the mirroring.

import { FoglineError } from "@fogline/sdk/own-engine";

/** Runs `work`, and returns why the SDK refused it, if it did. */
export function refusalOf(work: () => unknown): string | undefined {
  try {
    work();
    return undefined;
  } catch (error) {
    if (error instanceof FoglineError && error.code !== "panic") return error.message;
    throw error;
  }
}
