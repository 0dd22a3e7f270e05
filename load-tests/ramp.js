// More and more users, to find where answers slow down.

import { plan } from "./lib/plan.js";

export { decisions, offload, paths, sessions, setup, telemetry } from "./lib/plan.js";

export const options = plan(500, [[240, 1], [60, 1], [15, 0]], { errors: 0.001, p99Ms: 250 });
