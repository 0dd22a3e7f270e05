// The gateway's API, with the key that this tab holds. /openapi.json describes these types in full.

/** @typedef {{name: string, tier: string, open: boolean, groups: number, cores: number, workers: number, capacity_cores: number, used_cores: number}} Site */
/** @typedef {{game: string, role: string, strategy: string, quota_groups: ?number, quota_cores: ?number, peers: number, sites: Site[]}} Game */
/** @typedef {{unix_ms: number, fps: number, target_fps: number, rtt_ms: number, suspended: boolean}} Reading */
/** @typedef {Reading & {session: string, shedding: boolean, thin_client: boolean, placements: string[]}} Listed */
/** @typedef {{name: string, kind: string, objects: number, cores: number, placement: string, site: ?string, allowance: ?number, cause: string, reason: string}} Group */
/** @typedef {{site: string, rtt_ms: number, jitter_ms: number, loss_percent: number}} Link */
/** @typedef {{kind: string, network: string, cpu_percent: ?number, gpu_percent: ?number}} Device */
/** @typedef {Reading & {transport: string, min_fps: ?number, worst_frame_ms: ?number, busy_ms: ?number, lod: number, device: Device, links: Link[], groups: Group[]}} Report */
/** @typedef {{unix_ms: number, action: string, fps: number, group: ?string, site: ?string, reason: string, losers: {site: string, reason: string}[], other_losers: number, trace_id: string}} Decision */
/** @typedef {{unix_ms: number, group: string, from: string, to: string, site: ?string, took_ms: number, fallback: ?string, reason: string}} Move */
/** @typedef {Reading & {shedding: boolean, away: {group: string, placement: string, site: ?string}[], moves: Move[]}} Moment */
/** @typedef {{placement: string, site: ?string, objects: number, positions: [number, number, number][], awake: boolean[], pass: ?string}} Objects */
/** @typedef {{world: string, name: string, state: string, reason: ?string, player_count: number, part_count: number}} WorldSummary */
/** @typedef {{part: number, worker: string, instance: number, min: (?number)[], max: (?number)[], state: string, players: number, objects: number, cores: ?number}} Part */
/** @typedef {{session: string, instance: number, part: ?number, position: [number, number, number]}} Player */
/** @typedef {WorldSummary & {rules: {tick_hz: number, interest_radius_m: number}, instances: number[], object_count: number, parts: Part[], players: Player[]}} World */

const STORED = "fogline-key";
const PATIENCE_MS = 8000;

export class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const key = {
  get: () => sessionStorage.getItem(STORED),
  set: (/** @type {string} */ text) => sessionStorage.setItem(STORED, text.trim()),
  forget: () => sessionStorage.removeItem(STORED),
};

/** A new tab has none of this one's storage. So a link names this tab, which gives its key to the page that asks by that name. */
export const TAB = crypto.getRandomValues(new Uint32Array(4)).join("");
const LENDING_MS = 2000;

export function lendKey() {
  const channel = new BroadcastChannel(`${STORED}-${TAB}`);
  channel.onmessage = ({ data }) => data === null && key.get() && channel.postMessage(key.get());
}

/** Takes the key of the tab with this name, if that is still open. @param {string} tab */
export async function borrowKey(tab) {
  const channel = new BroadcastChannel(`${STORED}-${tab}`);
  const lent = await new Promise((resolve) => {
    channel.onmessage = ({ data }) => data && resolve(data);
    channel.postMessage(null);
    setTimeout(resolve, LENDING_MS);
  });
  channel.close();
  if (lent) key.set(lent);
}

let skewMs = 0;

/** The gateway's clock, to a second or two, since that stamps every report. */
export const now = () => Date.now() + skewMs;

const lost = () => Promise.reject(new Refusal(0, "the gateway cannot be reached"));

/**
 * @template T
 * @param {string} path under /v1
 * @param {Record<string, string>} [query]
 * @returns {Promise<T>}
 */
export async function read(path, query = {}) {
  return (await send("GET", path, query)).json().catch(lost);
}

/** @param {string} method @param {string} path under /v1 @param {Record<string, string>} [query] */
export async function send(method, path, query = {}) {
  const secret = key.get() ?? "";
  if (!/^[!-~]+$/.test(secret)) throw new Refusal(401, "a key is printable ASCII, with no spaces");
  const options = { method, headers: { Authorization: `Bearer ${secret}` }, signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(`../v1/${path}?${new URLSearchParams(query)}`, options).catch(lost);
  const skew = Date.parse(response.headers.get("Date") ?? "") - Date.now();
  skewMs = Math.abs(skew) > 2000 ? skew : 0;
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `the gateway answered ${response.status}` }));
  throw new Refusal(response.status, problem.detail);
}
