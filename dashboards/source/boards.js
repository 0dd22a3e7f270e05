// What each dashboard shows.

import { figure, graph, mean, once, quantile, rate, series, spread, total } from "./panels.js";

const SLOW = `${rate("game_fps_ratio_bucket", "", 'le="0.9"')} / ${rate("game_fps_ratio_count")}`;
const SITE = 'site=~"$site"';

const fallbacks = () =>
  graph("Fall-backs, by cause", "opm", "Groups that were forced back to their games.", { "{{cause}}": `60 * ${rate("game_fallbacks_total", "cause")}` });
const placements = () =>
  graph("Groups, by placement", "short", "Where games say that their groups run.", { "{{placement}}": rate("game_groups_total", "placement") });

const overview = () => [
  figure("Games", "short", "Reports a second, which is the number of running games.", rate("reports_total", "", 'outcome="accepted"')),
  figure("Under their frame rate", "percentunit", "Games under nine tenths of their target.", SLOW, 0.2),
  figure("QoE score", "none", "The mean, from 1 to 5.", mean("game_qoe_score")),
  figure("Groups on workers", "short", "With those on peers.", once("site_leases", "")),
  figure("Groups with no worker", "short", "They want one, and no site has room.", once("demand_groups", "", 'at="none"'), 1),
  figure("Decision time, p99", "s", "From the gateway to the engine and back.", quantile(0.99, "gateway_decision_seconds"), 0.25),
  placements(),
  graph("Decisions, by outcome", "ops", "`adapt` means that nobody could help. `none` is mostly reviews.", {
    "{{action}}": rate("decisions_total", "action"),
    unanswered: rate("gateway_asks_total", "", 'outcome="unanswered"'),
  }),
  fallbacks(),
  graph("Connections", "short", "Games that are connected, and how many the gateways take.", {
    "{{transport}}": `sum by (transport) (${series("gateway_connections")})`,
    limit: `sum (${series("gateway_max_connections")})`,
  }),
  graph("Relayed traffic", "Bps", "Datagrams between games and workers.", { "{{direction}}": rate("gateway_datagram_bytes_total", "direction") }),
  graph("Limits reached", "ops", "Each is named for its flag. A rejection closes a connection.", {
    "{{limit}}": `topk(5, ${rate("gateway_limited_total", "limit")})`,
    rejections: rate("gateway_rejections_total"),
  }),
  graph("HTTP requests", "reqps", "To /v1.", { "{{code}}": rate("gateway_http_requests_total", "code") }),
  graph("Replicas", "short", "Processes that are scraped.", { "{{component}} {{version}}": `count by (component, version) (${series("build_info")})` }),
  graph("What was lost", "ops", "Messages that the bus dropped, records that Redis did not take, and reports that were not believed.", {
    messages: rate("bus_dropped_messages_total"),
    "unstored reports": rate("unstored_reports_total"),
    "unstored decisions": rate("unstored_decisions_total"),
    "rejected reports": rate("reports_total", "", 'outcome="rejected"'),
  }),
  graph("Error budgets' burn rate", "none", "Over an hour. At 1, an objective is only just met.", { "{{slo}}": 'max by (slo) (namespace_slo:fogline_slo_burn:rate1h{namespace=~"$namespace"})' }),
];

const players = () => [
  graph("FPS before and after help", "none", "The mean, just before a group left its game and over the 3 s after.", { "{{phase}}": mean("game_help_fps", "phase") }),
  graph("FPS over its target", "percentunit", "Suspended games are left out.", {
    mean: mean("game_fps_ratio"),
    "slowest tenth": quantile(0.1, "game_fps_ratio"),
    "share under 90%": SLOW,
  }),
  graph("QoE score", "none", "From 1 to 5, by frame rate and by the links in use.", { mean: mean("game_qoe_score"), "worst tenth": quantile(0.1, "game_qoe_score") }),
  graph("Round trip", "s", "To each game's gateway.", spread("game_rtt_seconds")),
  graph("Jitter", "s", "To each game's nearest site.", spread("game_jitter_seconds")),
  graph("Loss", "percentunit", "To each game's nearest site, in one direction.", { mean: mean("game_loss_ratio"), p95: quantile(0.95, "game_loss_ratio") }),
  graph("Hand-over time, p95", "s", "How long both authorities ran.", { "{{direction}}": quantile(0.95, "game_hand_over_seconds", "direction") }),
  fallbacks(),
  placements(),
  graph("Worst frame of each second", "s", "What a player feels as a stutter.", spread("game_worst_frame_seconds")),
  graph("Devices", "percentunit", "Means. A frame that is over 100% busy misses its target.", {
    "busy part of a frame": mean("game_busy_ratio"),
    CPU: mean("game_cpu_ratio"),
    memory: mean("game_memory_ratio"),
  }),
  graph("Games, by state", "short", "One game can be in several.", { "{{state}}": rate("game_states_total", "state") }),
];

/** @param {string} kind @param {string} title */
const ofKind = (kind, title) => [
  graph(`${title}: tick time`, "s", "The CPU time of a step. At 60 Hz, one of over 16 ms cannot keep up.", spread(`${kind}_worker_step_seconds`)),
  graph(`${title}: cores`, "none", "What leases take, what workers admit, and the fullest worker.", {
    used: `sum (${series(`${kind}_worker_used_cores`)})`,
    capacity: `sum (${series(`${kind}_worker_capacity_cores`)})`,
    "fullest worker": `max (${series(`${kind}_worker_used_cores`)})`,
  }),
  graph(`${title}: leases`, "short", "Those that are held, and in each minute those that were asked for or ended badly.", {
    held: `sum (${series(`${kind}_worker_leases`)})`,
    "{{outcome}}": `60 * ${rate(`${kind}_worker_admissions_total`, "outcome")}`,
    failed: `60 * ${rate(`${kind}_worker_failed_leases_total`)}`,
    expired: `60 * ${rate(`${kind}_worker_expired_leases_total`)}`,
  }),
];

const workers = () => [
  ...ofKind("physics", "Physics"),
  ...ofKind("ai", "AI"),
  ...ofKind("component", "Components"),
  ...ofKind("render", "Render proxies"),
  graph("Paths over HTTP", "ops", "Problems that were solved, and levels that were baked.", {
    "{{outcome}}": rate("ai_worker_paths_total", "outcome"),
    levels: rate("ai_worker_baked_levels_total"),
  }),
  graph("Requests for a lease", "ops", "At the gateways, which try up to three workers for each.", { "{{outcome}}": rate("gateway_opens_total", "outcome") }),
  graph("Relayed datagrams", "pps", "Between games and workers.", { "{{direction}}": rate("gateway_datagrams_total", "direction") }),
];

/** @param {string} name */
const worst = (name) => `max by (site, kind) (${series(name, SITE)})`;

const sites = () => [
  graph("Cores", "none", "What leases take, and what workers admit.", {
    "{{site}} used": once("site_used_cores", "site", SITE),
    "{{site}} capacity": once("site_capacity_cores", "site", SITE),
  }),
  graph("Workers", "short", "Those that are not draining.", { "{{site}} {{kind}}": once("site_workers", "site, kind", SITE) }),
  graph("Workers, as planned", "short", "What the operator wants of each pool, and what is ready.", {
    "{{site}} {{pool}} desired": `max by (site, pool) (${series("operator_desired_workers", SITE)})`,
    "{{site}} {{pool}} ready": `max by (site, pool) (${series("operator_ready_workers", SITE)})`,
  }),
  graph("Demand", "none", "The cores that groups take, by where they run. `none` has found no worker.", { "{{kind}} at {{at}}": once("demand_cores", "kind, at") }),
  graph("Wait for a worker", "s", "From a group's first request until it is given one, at any site.", spread("demand_wait_seconds")),
  graph("Late steps", "percentunit", "The share of steps that a screen had to wait for.", { "{{site}} {{kind}}": worst("site_late_ratio") }),
  graph("Leases and connections", "short", "For `peers`, the connections are the peers themselves.", {
    "{{site}} leases": once("site_leases", "site", SITE),
    "{{site}} connections": once("site_connections", "site", SITE),
  }),
  graph("Busiest machine", "percentunit", "Of those that run a worker.", {
    "{{site}} {{kind}} CPU": worst("site_cpu_ratio"),
    "{{site}} {{kind}} memory": worst("site_memory_ratio"),
  }),
  graph("Round trip of demand", "s", "Of the furthest cohort of groups that would use each site.", {
    "{{site}}": `max by (site) (${series("demand_rtt_seconds", SITE, 'site!=""')})`,
  }),
  graph("Operator", "short", "There should be one leader in each cluster, and no failures.", {
    leaders: `sum (${series("operator_leader")})`,
    "failures a minute": `60 * ${rate("operator_failures_total")}`,
  }),
  graph("Operator's latency, p99", "s", "A step of its loop, and its query of Prometheus.", {
    step: quantile(0.99, "operator_step_seconds"),
    query: quantile(0.99, "operator_query_seconds"),
  }),
];

const GAME = 'game=~"$game"';

/** How much a game's counter has risen over the dashboard's time range. @param {string} name @param {string} by @param {...string} matchers */
const rise = (name, by, ...matchers) => `sum by (${by}) (increase(${series(name, GAME, ...matchers)}[$__range]))`;
/** @param {string} state */
const shareOfPlay = (state) => `${rise("game_play_seconds_total", "game", `state="${state}"`)} / ${rise("game_play_seconds_total", "game", 'state="playing"')}`;

const games = () => {
  const price = `avg by (namespace, site) (avg_over_time(${series("operator_core_hour_cost")}[$__range]))`;
  const hourlyCost = `sum (max by (namespace, pool, site) (${series("operator_worker_hourly_cost")}))`;
  return [
    total("Cost", "none", "The core-hours that its groups used, at each site's costPerCoreHour.", {
      "{{game}}": `sum by (game) (${rise("game_core_seconds_total", "namespace, game, site")} / 3600 * on (namespace, site) group_left ${price})`,
    }),
    total("Core-hours", "short", "The CPU time that its groups and worlds used on workers.", { "{{game}}": `${rise("game_core_seconds_total", "game")} / 3600` }),
    total("Egress", "decbytes", "The datagrams that gateways sent its players, without their headers.", { "{{game}}": rise("game_bytes_total", "game", 'direction="to_game"') }),
    total("FPS before and after help", "none", "The mean, just before a group left its game and over the 3 s after.", {
      "{{game}} {{phase}}": `${rise("game_help_fps_sum", "game, phase")} / ${rise("game_help_fps_count", "game, phase")}`,
    }),
    total("Share of play", "percentunit", "The time for which its players had help, and for which they were slow all the same.", {
      "{{game}} offloaded": shareOfPlay("offloaded"),
      "{{game}} slow": shareOfPlay("slow"),
    }),
    total("Hours of play", "short", "By its sessions' reports.", { "{{game}}": `${rise("game_play_seconds_total", "game", 'state="playing"')} / 3600` }),
    graph("Cores", "none", "What each game uses at each site.", { "{{game}} at {{site}}": rate("game_core_seconds_total", "game, site", GAME) }),
    graph("Quota refusals", "opm", "Requests for help that a game's quota turned down.", { "{{game}}": `60 * ${rate("game_quota_refusals_total", "game", GAME)}` }),
    graph("Cost of all workers, for each hour", "none", "It is more than the games' costs add up to, by the workers' headroom and idle time.", { workers: hourlyCost }),
  ];
};

export const BOARDS = [
  { name: "overview", title: "Overview", panels: overview },
  { name: "players", title: "Player experience", panels: players },
  { name: "workers", title: "Workers", panels: workers },
  { name: "sites", title: "Sites and scaling", panels: sites, choices: { site: series("site_workers") } },
  { name: "games", title: "Cost and benefit, by game", panels: games, choices: { game: series("game_play_seconds_total") }, from: "now-30d" },
];
