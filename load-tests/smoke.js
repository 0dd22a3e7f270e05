// A few users for ten seconds. Nothing may fail.

import { plan } from "./lib/plan.js";

export { decisions, offload, paths, sessions, setup, telemetry } from "./lib/plan.js";

export const options = plan(10, [[1, 1], [9, 1]], { errors: 0 });
