// A tenth of the users, then all of them within five seconds, and then a tenth again.

import { plan } from "./lib/plan.js";

export { decisions, offload, paths, sessions, setup, telemetry } from "./lib/plan.js";

export const options = plan(1000, [[30, 0.1], [5, 1], [45, 1], [5, 0.1], [45, 0.1]], { errors: 0.01, p99Ms: 1000 });
