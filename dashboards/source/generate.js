// Writes each dashboard with Grafana's Foundation SDK, here and where the chart can read it. With --check, it only compares.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";

import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";

import { BOARDS } from "./boards.js";
import { DATASOURCE } from "./panels.js";

const FOLDERS = ["../", "../../charts/fogline/files/dashboards/"].map((path) => new URL(path, import.meta.url));

/** "All" also matches series that lack the label. @param {string} label @param {string} of */
const choice = (label, of) =>
  new dashboard.QueryVariableBuilder(label)
    .label(label.replace(/^./, (letter) => letter.toUpperCase()))
    .datasource(DATASOURCE)
    .query(`label_values(${of}, ${label})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .multi(true)
    .includeAll(true)
    .allValue(".*")
    .current({ text: "All", value: "$__all" });

for (const { name, title, panels, choices = {}, from = "now-1h" } of BOARDS) {
  const others = new dashboard.DashboardLinkBuilder("Fogline").type(dashboard.DashboardLinkType.Dashboards).tags(["fogline"]);
  const board = new dashboard.DashboardBuilder(`Fogline: ${title}`)
    .uid(`fogline-${name}`)
    .tags(["fogline"])
    .time({ from, to: "now" })
    .refresh("30s")
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .link(others.includeVars(true).keepTime(true))
    .withVariable(new dashboard.DatasourceVariableBuilder("datasource").label("Data source").type("prometheus"))
    .withVariable(choice("namespace", "fogline_build_info"));
  for (const [label, of] of Object.entries(choices)) board.withVariable(choice(label, of));
  panels().forEach((panel, index) => board.withPanel(panel.id(index + 1)));

  // A line for each panel keeps a change's diff small.
  const { panels: built = [], ...rest } = board.build();
  const text = `${JSON.stringify(rest).slice(0, -1)},"panels":[\n${built.map((panel) => JSON.stringify(panel)).join(",\n")}\n]}\n`;
  for (const folder of FOLDERS) {
    const file = new URL(`${name}.json`, folder);
    if (!process.argv.includes("--check")) {
      mkdirSync(folder, { recursive: true });
      writeFileSync(file, text);
    } else if (!existsSync(file) || readFileSync(file, "utf8") !== text) {
      console.error(`${file.pathname} is out of date: run \`make generate\``);
      process.exitCode = 1;
    }
  }
}
