// The Timeline view. Bars are painted once on a canvas; scrubbing moves only the overlay on later times.

import { Chart } from "./chart.js";
/** @import { RunViewModel, BarStyle, OpenFaultMenu, View } from "./types.js" */
/** @import { Playback } from "./playback.js" */
import { createButton, createElement } from "./dom.js";
import { computeAxisTicks, zoomRange } from "./playback.js";

/** @implements {View} */
export class TimelineView {
  /**
   * @param {Playback} playback
   * @param {(runIndex: number) => OpenFaultMenu | null} getOpener
   * @param {() => void} requestExplanation
   */
  constructor(playback, getOpener, requestExplanation) {
    this.requestExplanation = requestExplanation;
    this.playback = playback;
    const runs = playback.comparedIndexes.map(
      (runIndex) => /** @type {RunViewModel} */ (playback.runs.get(runIndex)),
    );
    const longest = Math.max(...runs.map(({ timeline }) => timeline.duration));
    const hasFaults = runs.some(({ timeline }) => timeline.faults.length); // fault labels need extra width
    this.maxTime =
      (playback.revealed ? longest * (hasFaults ? 1.15 : 1.02) : playback.playerModel.time * 1.25) || 1;
    /** @type {[number, number]} */
    this.timeRange = [0, this.maxTime];
    this.painted = false;
    this.charts = playback.comparedIndexes.map((runIndex, index) => {
      const chart = new Chart(
        runs[index],
        runs.length,
        playback.revealed ? Infinity : playback.playerModel.time,
        getOpener(runIndex),
      );
      this.addPointerListeners(chart, runIndex);
      return chart;
    });
    this.axis = createElement("div", { class: "axis" });
    this.pan = createElement("input", {
      type: "range",
      min: "0",
      max: "1",
      step: "any",
      "aria-label": "Pan the timeline",
    });
    this.pan.addEventListener("input", () =>
      this.panTo(this.pan.valueAsNumber * (this.maxTime - this.length)),
    );
    const zoom = createElement(
      "span",
      { class: "zoom" },
      this.pan,
      createButton("−", () => this.handleKey("-"), { "aria-label": "Zoom out", title: "Zoom out (−)" }),
      createButton("+", () => this.handleKey("+"), {
        "aria-label": "Zoom in",
        title: "Zoom in (+, or Ctrl and the wheel)",
      }),
      createButton("fit", () => this.handleKey("0"), { title: "Show the whole run (0)" }),
    );
    const footer = createElement(
      "div",
      { class: "legend" },
      ...(playback.revealed ? createLegend(runs) : []),
      zoom,
    );
    const charts = createElement("div", { class: "charts" }, ...this.charts.map((chart) => chart.element));
    this.element = createElement("div", { class: "timelines" }, charts, this.axis, footer);
    if (playback.revealed) {
      const summary = createElement("summary", {}, "Where did the time go?");
      this.explanation = createElement("p");
      this.details = createElement("details", {}, summary, this.explanation);
      this.details.addEventListener("toggle", () => {
        this.invalidate(); // the height of the lanes changes
        this.draw();
      });
      this.element.append(this.details);
    }
  }

  get length() {
    return this.timeRange[1] - this.timeRange[0];
  }

  /**
   * @param {Chart} chart
   * @param {number} runIndex
   */
  addPointerListeners({ plot }, runIndex) {
    /** @param {MouseEvent} event */
    const getTimeAt = (event) => {
      const box = plot.getBoundingClientRect();
      return this.timeRange[0] + ((event.clientX - box.left) / box.width) * this.length;
    };
    /** @param {MouseEvent} event */
    const seekToPointer = (event) => {
      const digits = Math.max(0, 3 - Math.floor(Math.log10(this.length * 3))); // round to about one pixel
      this.playback.goToTime(Number(getTimeAt(event).toFixed(digits)));
    };
    plot.addEventListener("pointerdown", (event) => {
      plot.setPointerCapture(event.pointerId);
      if (this.playback.runIndex !== runIndex) this.playback.selectRun(runIndex);
      seekToPointer(event);
    });
    plot.addEventListener(
      "pointermove",
      (event) => plot.hasPointerCapture(event.pointerId) && seekToPointer(event),
    );
    plot.addEventListener("wheel", (event) => {
      const horizontalDelta = event.shiftKey
        ? event.deltaX + event.deltaY
        : Math.abs(event.deltaX) > Math.abs(event.deltaY)
          ? event.deltaX
          : 0;
      if (event.ctrlKey || event.metaKey)
        this.setTimeRange(
          zoomRange(this.timeRange, 2 ** (-event.deltaY / 200), getTimeAt(event), this.maxTime),
        );
      else if (horizontalDelta)
        this.panTo(this.timeRange[0] + (horizontalDelta / plot.clientWidth) * this.length);
      else return;
      event.preventDefault();
    });
  }

  /** @param {string} name */
  handleKey(name) {
    const factor = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[name];
    if (factor === undefined) return false;
    const anchorTime = Math.max(this.timeRange[0], Math.min(this.playback.time, this.timeRange[1]));
    this.setTimeRange(zoomRange(this.timeRange, factor, anchorTime, this.maxTime));
    return true;
  }

  /** @param {number} time */
  panTo(time) {
    this.setTimeRange(zoomRange([time, time + this.length], 1, time, this.maxTime));
  }

  /** @param {[number, number]} timeRange */
  setTimeRange(timeRange) {
    this.timeRange = timeRange;
    this.paint();
    this.positionOverlays();
  }

  invalidate() {
    this.painted = false;
  }

  draw() {
    const { time, run } = this.playback;
    if (time < this.timeRange[0] || time > this.timeRange[1]) this.panTo(time - this.length / 2);
    if (!this.painted) this.paint();
    this.positionOverlays();
    if (!this.explanation || !this.details?.open) return;
    if (run.explanation === null) {
      run.explanation = "Waiting for Python…";
      this.requestExplanation();
    }
    if (this.explanation.textContent !== run.explanation) this.explanation.textContent = run.explanation;
  }

  paint() {
    this.painted = true;
    for (const chart of this.charts) chart.paint(this.timeRange);
    this.axis.style.width = `${this.charts[0].plot.clientWidth}px`; // the lanes may have a scrollbar
    const times = computeAxisTicks(this.timeRange, Math.max(2, this.axis.clientWidth / 90));
    const labels = times
      .filter((time) => this.getFraction(time) < 0.98)
      .map((time) =>
        createElement(
          "span",
          { style: `left: ${this.getFraction(time) * 100}%` },
          `${time.toLocaleString("en", { maximumFractionDigits: 8 })} s`,
        ),
      );
    this.axis.replaceChildren(createElement("b", {}, `${this.playback.run.clock} time`), ...labels);
    this.pan.hidden = this.length >= this.maxTime;
    this.pan.valueAsNumber = this.pan.hidden ? 0 : this.timeRange[0] / (this.maxTime - this.length);
  }

  /** @param {number} time */
  getFraction(time) {
    return (time - this.timeRange[0]) / this.length;
  }

  positionOverlays() {
    const { time, step, run } = this.playback;
    const isFinished = step === run.steps.length - 1;
    for (const chart of this.charts) {
      chart.overlay.hidden = isFinished;
      chart.overlay.style.transform = `translateX(${Math.max(-0.01, this.getFraction(time)) * 100}%)`;
      chart.element.classList.toggle("selected", chart.run === run);
    }
  }
}

/** @param {RunViewModel[]} runs */
function createLegend(runs) {
  /** @type {Map<string, BarStyle>} */
  const styles = new Map(
    runs.flatMap(({ timeline }) => timeline.styles.map((barStyle) => [barStyle[0], barStyle])),
  );
  const bars = [...styles.values()]
    .sort((a, b) => Number(a[4]) - Number(b[4]))
    .slice(0, 14)
    .map(([name, fill, stroke, symbol, hatched, dashed]) => {
      const style = `background-color: var(--${fill}); border: 1px ${dashed ? "dashed" : "solid"} var(--${stroke})`;
      return createElement(
        "span",
        {},
        createElement("i", { style, class: hatched ? "hatched" : "" }, symbol),
        name,
      );
    });
  const marker_labels = Object.assign({}, ...runs.map(({ timeline }) => timeline.marker_labels));
  return [
    ...bars,
    ...Object.entries(marker_labels).map(([symbol, name]) => createElement("span", {}, `${symbol} ${name}`)),
  ];
}
