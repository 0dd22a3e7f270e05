// What every test does. They differ only in how many users there are over time.

import { fail, sleep } from "k6";
import http from "k6/http";

import { MAP } from "./api.js";
import { GATEWAY } from "./gateway.js";

export { decisions, paths, sessions, telemetry } from "./api.js";
export { offload } from "./offload.js";

/** Of every 100 users. */
const MIX = { telemetry: 60, sessions: 15, decisions: 10, paths: 10, offload: 5 };

/**
 * @param {number} users at the peak, unless USERS says otherwise
 * @param {[number, number][]} stages each with its seconds, which TIME_SCALE scales, and the share of the peak that it ends on
 * @param {{errors: number, p99Ms?: number}} most
 * @returns {import("k6/options").Options}
 */
export function plan(users, stages, most) {
  const [peak, scale] = [Number(__ENV.USERS ?? users), Number(__ENV.TIME_SCALE ?? 1)];
  if (!(peak > 0 && scale > 0)) fail("USERS and TIME_SCALE must be numbers above 0");
  /** @type {Record<string, import("k6/options").Scenario>} */
  const scenarios = {};
  for (const [exec, percent] of Object.entries(MIX)) {
    const steps = stages.map(([seconds, share]) => ({ duration: `${Math.ceil(seconds * scale)}s`, target: Math.ceil((peak * share * percent) / 100) }));
    scenarios[exec] = { executor: "ramping-vus", exec, startVUs: 1, stages: steps };
  }
  /** @type {Record<string, string[]>} */
  const speed = most.p99Ms === undefined ? {} : { http_req_duration: [`p(99)<${most.p99Ms}`] };
  // An offload that never got as far as a state would otherwise have no answer to be wrong.
  const thresholds = { errors: [`rate<=${most.errors}`], wrong_answers: ["rate==0"], offload_first_state: ["max>0"], ...speed };
  return { scenarios, thresholds, setupTimeout: "90s", summaryTrendStats: ["med", "p(95)", "p(99)", "max"] };
}

/** Uploads the level, and waits for an AI worker if none is running yet. */
export function setup() {
  if (!__ENV.FOGLINE_API_KEY) fail("set FOGLINE_API_KEY, and FOGLINE_GATEWAY unless it is `fogline dev`");
  const options = { headers: { Authorization: `Bearer ${__ENV.FOGLINE_API_KEY}` }, responseCallback: http.expectedStatuses(201, 503) };
  for (let tries = 60; ; tries--) {
    const response = http.post(`${GATEWAY}/v1/levels`, MAP, options);
    if (response.status === 201) return response.json();
    if (response.status !== 503 || tries === 0) fail(`cannot upload a level to ${GATEWAY}: ${response.body ?? response.error}`);
    sleep(1);
  }
}
