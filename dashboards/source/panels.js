// The kinds of panel that the dashboards are made of, and the shapes of their queries.

import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import { DataqueryBuilder } from "@grafana/grafana-foundation-sdk/prometheus";
import { PanelBuilder as Stat } from "@grafana/grafana-foundation-sdk/stat";
import { PanelBuilder as Timeseries } from "@grafana/grafana-foundation-sdk/timeseries";

/** A variable, so that a provisioned dashboard needs no input. */
export const DATASOURCE = { type: "prometheus", uid: "${datasource}" };

/** @typedef {Record<string, string>} Queries by legend */
/** @typedef {Stat | Timeseries} Panel */

/** @param {string} name without its prefix @param {...string} matchers */
export const series = (name, ...matchers) => `fogline_${name}{${['namespace=~"$namespace"', ...matchers].join(", ")}}`;

/** @param {string} name @param {string} by @param {...string} matchers */
export const rate = (name, by = "", ...matchers) => `sum${by && ` by (${by})`} (rate(${series(name, ...matchers)}[$__rate_interval]))`;

/** @param {number} share @param {string} name @param {string} by */
export const quantile = (share, name, by = "") => `histogram_quantile(${share}, ${rate(`${name}_bucket`, by ? `le, ${by}` : "le")})`;

/** @param {string} name @param {string} by */
export const mean = (name, by = "") => `${rate(`${name}_sum`, by)} / ${rate(`${name}_count`, by)}`;

/** @param {string} name @returns {Queries} */
export const spread = (name) => ({ median: quantile(0.5, name), p95: quantile(0.95, name), p99: quantile(0.99, name) });

/** Every ingest replica exports every site and every cohort, so they must not be summed. @param {string} name @param {string} by @param {...string} matchers */
export const once = (name, by, ...matchers) => `sum${by && ` by (${by})`} (max by (namespace, site, kind, at, sites) (${series(name, ...matchers)}))`;

/** @param {string} legend @param {string} expr @param {number} index */
const target = (legend, expr, index) => new DataqueryBuilder().refId(String.fromCharCode(65 + index)).expr(expr).legendFormat(legend);

/**
 * @template {Panel} T
 * @param {T} panel @param {[string, string, string]} words its title, unit and description @param {Queries} queries
 */
function fill(panel, [title, unit, description], queries) {
  panel.title(title).description(description).unit(unit).min(0).datasource(DATASOURCE);
  Object.entries(queries).forEach(([legend, expr], index) => panel.withTarget(target(legend, expr, index).range()));
  return panel;
}

/** @param {string} title @param {string} unit @param {string} description @param {Queries} queries */
export function graph(title, unit, description, queries) {
  const legend = new common.VizLegendOptionsBuilder().showLegend(true).displayMode(common.LegendDisplayMode.List).placement(common.LegendPlacement.Bottom);
  const tooltip = new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending);
  return fill(new Timeseries().span(8).height(8).fillOpacity(8).legend(legend).tooltip(tooltip), [title, unit, description], queries);
}

/** @param {string} title @param {string} unit @param {string} description @param {string} query @param {number} [redFrom] */
export function figure(title, unit, description, query, redFrom) {
  const steps = [{ value: null, color: "text" }, ...(redFrom === undefined ? [] : [{ value: redFrom, color: "red" }])];
  const thresholds = new dashboard.ThresholdsConfigBuilder().mode(dashboard.ThresholdsMode.Absolute).steps(steps);
  const last = new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]);
  return fill(new Stat().span(4).height(4).thresholds(thresholds).reduceOptions(last), [title, unit, description], { [title]: query });
}

/** A figure for the whole of the dashboard's time range. @param {string} title @param {string} unit @param {string} description @param {Queries} queries */
export function total(title, unit, description, queries) {
  const panel = fill(new Stat().span(8).height(6).textMode(common.BigValueTextMode.ValueAndName), [title, unit, description], {});
  Object.entries(queries).forEach(([legend, expr], index) => panel.withTarget(target(legend, expr, index).instant()));
  return panel;
}
