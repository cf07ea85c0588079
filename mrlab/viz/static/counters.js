// The Counters view: each counter's value at the current step, with its description or its values by task.

/** @import { RunViewModel, View } from "./types.js" */
/** @import { Playback } from "./playback.js" */
import { createButton, createElement } from "./dom.js";
import { getCounterValues } from "./playback.js";

/** @implements {View} */
export class CounterView {
  /** @param {Playback} playback */
  constructor(playback) {
    this.playback = playback;
    this.descriptions = new Map(Object.entries(playback.playerModel.counter_descriptions));
    this.isExpanded = false; // if true, a column per task replaces the descriptions
    this.element = createElement("div", { class: "counters" });
  }

  draw() {
    const { playback } = this;
    const { run, step, time, revealed } = playback;
    const isFinished = step === run.steps.length - 1;
    const runs = playback.comparedIndexes.map(
      (runIndex) => /** @type {RunViewModel} */ (playback.runs.get(runIndex)),
    );
    // The other runs are read at the same time, or at their last step once this run has finished.
    const sums = runs.map((other) =>
      getCounterValues(
        other,
        other === run ? step : other.steps.findLastIndex(([at]) => isFinished || at <= time),
      ),
    );
    const previousValues = getCounterValues(run, step - 1);
    const { group_by, columns } = run.counters;
    const columnValues =
      this.isExpanded && group_by ? columns.map((_, column) => getCounterValues(run, step, column)) : null;

    /** @type {(name: string, counts: Map<string, number | null>, index: number) => HTMLElement} */
    const createValueCell = (name, counts, index) => {
      const value = counts.get(name);
      if (!revealed) return createElement("td", { class: "number" }, "?");
      if (value === null) return createElement("td", { class: "number pending" }, "at the end");
      const baseline = (runs.length > 1 ? sums[0] : previousValues).get(name);
      const change = baseline === null || (runs.length > 1 && !index) ? 0 : (value ?? 0) - (baseline ?? 0);
      const note = change ? `${change > 0 ? "+" : "−"}${formatNumber(Math.abs(change))}` : "";
      return createElement(
        "td",
        { class: "number" },
        createElement("small", {}, note),
        formatNumber(value ?? 0),
      );
    };
    const rows = [...new Set(sums.flatMap((counts) => [...counts.keys()]))].map((name) => {
      const detailCells = columnValues?.map((counts) =>
        createElement("td", { class: "part" }, revealed ? formatNumber(counts.get(name) || "") : "?"),
      ) ?? [createElement("td", {}, this.descriptions.get(name) ?? "Counted by the job's own code.")];
      const totals = sums.map((counts, index) => createValueCell(name, counts, index));
      return createElement("tr", {}, createElement("th", { scope: "row" }, name), ...totals, ...detailCells);
    });

    const labels = runs.length > 1 ? runs.map(({ label }) => label) : [isFinished ? "total" : "so far"];
    const toggle = createButton(`by ${group_by}`, () => this.toggleColumns(), {
      "aria-pressed": String(this.isExpanded),
    });
    const head = createElement(
      "tr",
      {},
      createElement("th", {}, "counter ", ...(group_by ? [toggle] : [])),
      ...labels.map((label) => createElement("th", { class: "number" }, label)),
      ...(columnValues
        ? columns.map((name) => createElement("th", { class: "part" }, name))
        : [createElement("th", {}, "meaning")]),
    );
    this.element.replaceChildren(
      createElement("table", {}, createElement("thead", {}, head), createElement("tbody", {}, ...rows)),
    );
  }

  toggleColumns() {
    this.isExpanded = !this.isExpanded;
    this.playback.onChange();
  }
}

/** @param {number | string} value */
function formatNumber(value) {
  return value.toLocaleString("en");
}
