// A steady load for two hours. Watch the services' memory meanwhile.

import { plan } from "./lib/plan.js";

export { decisions, offload, paths, sessions, setup, telemetry } from "./lib/plan.js";

export const options = plan(200, [[60, 1], [7200, 1], [30, 0]], { errors: 0.001, p99Ms: 250 });
