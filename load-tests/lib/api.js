// What a game's backend and servers do over HTTP.

import { sleep } from "k6";

import { call, expect } from "./gateway.js";

/** A wall from x = 4 to 5 has a gap from z = 4 to 5. */
export const MAP = `type octile\nheight 5\nwidth 9\nmap\n${"....@....\n".repeat(4)}.........\n`;
const REPORTS = 5;

export function sessions() {
  const made = call("create session", "sessions", { ttl_s: 60 });
  const renewed = made && call("renew token", `sessions/${made.session}/token`, { ttl_s: 120 });
  if (renewed) expect("a new token is for the same session", renewed.session === made.session && renewed.token !== made.token);
  sleep(1);
}

/** A game server that keeps its tick rate. */
export function telemetry() {
  const made = call("create session", "sessions", {});
  if (!made) return sleep(1);
  const fps = 58 + (__VU % 16) / 4;
  for (let second = 0; second < REPORTS; second++) {
    const groups = [{ name: "debris", kind: "physics", objects: 300, cores: 0.1 }];
    const outcome = call("report", `sessions/${made.session}/reports`, { fps, rtt_ms: 20, groups }, made.token);
    if (outcome) expect("a game at its frame rate is left alone", outcome.decision.action === "none" && outcome.grant === null);
    sleep(1);
  }
  const status = call("read session", `sessions/${made.session}`);
  if (status) expect("its report is read back", status.report?.fps === fps);
}

/** A game that is behind. Its graphics cannot be helped, and its physics is unless there is no room. */
export function decisions() {
  const made = call("create session", "sessions", {});
  if (!made) return sleep(1);
  const kind = Math.random() < 0.5 ? "physics" : "graphics";
  const report = { fps: 20, rtt_ms: 20, groups: [{ name: "load", kind, objects: 10, cores: 0.01 }] };
  const { decision, grant } = call("decide", `sessions/${made.session}/reports`, report) ?? {};
  if (decision?.action === "offload") expect("only physics is granted", kind === "physics" && grant.token && decision.group === "load");
  else if (decision) expect("a refusal has a cause", decision.action === "adapt" && (kind === "graphics" || decision.losers.length > 0));
  sleep(1);
  const past = decision && call("list decisions", `sessions/${made.session}/decisions`);
  if (past) expect("the decision is on record", past.decisions[0]?.trace_id === decision.trace_id);
}

/** @param {{level: string}} uploaded */
export function paths({ level }) {
  const rows = Array.from({ length: 20 }, () => 0.5 + Math.floor(Math.random() * 4));
  const problems = rows.map((z) => ({ from: [0.5, 0, z], to: [8.5, 0, z] }));
  const answer = call("find paths", `levels/${level}/paths`, { problems });
  for (const [index, z] of answer ? rows.entries() : []) {
    /** @type {[number, number, number][]} */
    const points = answer.paths[index]?.points ?? [];
    const length = points.reduce((sum, [x, , z], at) => sum + Math.hypot(x - (points[at - 1]?.[0] ?? x), z - (points[at - 1]?.[2] ?? z)), 0);
    expect("a path is the shortest", Math.abs(length - (1 + 2 * Math.hypot(3.5, 4 - z))) < 0.05);
  }
  sleep(1);
}
