// The timeline chart of one run: a lane per slot and a bar per attempt.

/** @import { Bar, RunViewModel, OpenFaultMenu } from "./types.js" */
import { createButton, createElement, formatSeconds } from "./dom.js";

const MAX_WASTE_SYMBOLS = 60;
const MAX_NODE_LABELS = 16; // with more nodes, only some are labelled

export class Chart {
  /**
   * @param {RunViewModel} run
   * @param {number} chartCount how many charts share the view
   * @param {number} visibleUntil later times are hidden
   * @param {OpenFaultMenu | null} openFaultMenu
   */
  constructor(run, chartCount, visibleUntil, openFaultMenu) {
    const { nodes, slots } = run.timeline;
    this.run = run;
    this.visibleUntil = visibleUntil;
    /** @type {[number, number]} */
    this.timeRange = [0, 1];
    this.canvas = createElement("canvas", {
      role: "img",
      "aria-label": `The attempts of ${run.label}, node by node`,
    });
    this.overlay = createElement("div", { class: "future-overlay" });
    this.plot = createElement("div", { class: "plot" }, this.canvas, this.overlay);
    this.plot.addEventListener("pointermove", (event) => this.updateTooltip(event));
    const names = createElement("div", {
      class: nodes > MAX_NODE_LABELS ? "node-labels dense" : "node-labels",
    });
    const labelInterval = nodes > MAX_NODE_LABELS ? Math.ceil(nodes / 10) * Math.min(chartCount, 2) : 1;
    for (let node = 0; node < nodes; node++) {
      const text = node % labelInterval ? "" : `node ${node}`;
      const label = {
        "aria-label": `Break node ${node}`,
        title: `Break node ${node}`,
        tabindex: text ? "0" : "-1",
      };
      const name = openFaultMenu
        ? createButton(text, () => openFaultMenu(node, name.getBoundingClientRect()), label)
        : createElement("span", {}, text);
      names.append(name);
    }
    const lanes = createElement("div", { class: "lanes" }, names, this.plot);
    const preferredHeight = Math.min(nodes * slots * 3.6, 21) / (chartCount > 1 ? 1.75 : 1);
    const minHeight = nodes > MAX_NODE_LABELS ? 6 : Math.min(nodes * Math.max(1.25, slots), 20);
    this.element = createElement("div", { class: "chart" }, lanes);
    this.element.style.setProperty("--lanes-height", `${Math.max(preferredHeight, minHeight)}em`);
    this.element.style.setProperty("--lanes-min-height", `${minHeight}em`);
    if (chartCount > 1)
      this.element.prepend(createElement("h3", {}, run.label, createElement("span", {}, run.outcome)));
  }

  /** @param {PointerEvent} event */
  updateTooltip(event) {
    const { bars, nodes, slots } = this.run.timeline;
    const [from, to] = this.timeRange;
    const box = this.plot.getBoundingClientRect();
    const time = from + ((event.clientX - box.left) / box.width) * (to - from);
    const lane = Math.floor(((event.clientY - box.top) / box.height) * nodes * slots);
    const bar = bars.findLast(
      ([laneIndex, start, end, , , , outcomeTime]) =>
        laneIndex === lane && start <= time && time <= end && outcomeTime <= this.visibleUntil,
    );
    const nodeLabel = `on node ${Math.floor(lane / slots)}`;
    this.plot.title = bar
      ? `${bar[3]} ${nodeLabel}, from ${formatSeconds(bar[1])} to ${formatSeconds(bar[2])}\n${bar[9]}`.trim()
      : "";
  }

  /** @param {[number, number]} timeRange */
  paint(timeRange) {
    this.timeRange = timeRange;
    const { canvas, plot, visibleUntil } = this;
    const { nodes, slots, bars, styles, faults, markers, duration } = this.run.timeline;
    const [width, height] = [plot.clientWidth, plot.clientHeight];
    const context = canvas.getContext("2d");
    if (!context || !width) return;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    context.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(plot);
    /** @type {Record<string, string>} */
    const colorCache = {};
    /** @param {string} name */
    const getColor = (name) => {
      colorCache[name] ??= style.getPropertyValue(`--${name}`);
      return colorCache[name];
    };
    /** @param {number} time */
    const toX = (time) =>
      Math.max(-9, Math.min(((time - timeRange[0]) / (timeRange[1] - timeRange[0])) * width, width + 9));
    const row = height / nodes;
    const gap = row > 10 ? 2 : 0;
    const lane = (row - gap) / slots;
    /** @param {number} laneIndex */
    const toY = (laneIndex) => Math.floor(laneIndex / slots) * row + (laneIndex % slots) * lane;
    const em = Number.parseFloat(style.fontSize);
    const size = Math.min(em * 0.95, lane * 0.68);
    context.textBaseline = "middle";

    context.fillStyle = getColor("card");
    for (let node = 0; node < nodes; node++) context.fillRect(0, node * row, width, row - gap);
    const visibleFaults = faults.filter(([, time]) => time <= visibleUntil);
    for (const [node, time, , color] of visibleFaults) {
      context.fillStyle = getColor(`${color}-soft`);
      context.fillRect(toX(time), node * row, width + 9, row - gap);
    }
    context.font = `${size}px ${style.fontFamily}`;
    const inset = lane > 8 ? Math.min(lane / 9, em / 3) : lane > 3 ? 0.4 : 0;
    for (const bar of bars) {
      if (bar[2] < timeRange[0] || bar[1] > Math.min(timeRange[1], visibleUntil)) continue;
      const left = toX(bar[1]);
      this.paintBar(
        context,
        bar,
        [left, toY(bar[0]) + inset, toX(Math.min(bar[2], visibleUntil)) - left, lane - 2 * inset],
        size,
        getColor,
      );
    }
    context.textAlign = "center";
    context.font = `${size * 0.62}px ${style.fontFamily}`;
    context.fillStyle = getColor("text");
    // Skip markers that would overlap. They reappear at a higher zoom.
    /** @type {[number, number][]} */
    let markerPositions = [];
    /** @type {(left: number, top: number, minDistance: number) => boolean} */
    const reservePosition = (left, top, minDistance) =>
      !markerPositions.some(
        ([a, b]) => Math.abs(a - left) < minDistance && Math.abs(b - top) < minDistance,
      ) && markerPositions.push([left, top]) > 0;
    for (const [laneIndex, time, symbol] of markers) {
      const [left, top] = [toX(time), toY(laneIndex) + lane - inset - size * 0.1];
      if (time <= visibleUntil && reservePosition(left, top, size * 0.7)) context.fillText(symbol, left, top);
    }
    markerPositions = [];
    // A thin bar cannot contain its symbol, so the symbol is drawn over its end.
    const wastedBars = lane < 9 ? bars.filter((bar) => styles[bar[4]][4] && bar[6] <= visibleUntil) : [];
    context.font = `${em * 0.9}px ${style.fontFamily}`;
    [context.strokeStyle, context.lineWidth] = [getColor("page"), 3];
    context.setLineDash([]);
    for (const [laneIndex, , end, , styleIndex] of wastedBars.length <= MAX_WASTE_SYMBOLS ? wastedBars : []) {
      if (!reservePosition(toX(end), toY(laneIndex), em)) continue;
      context.strokeText(styles[styleIndex][3], toX(end), toY(laneIndex) + lane / 2);
      context.fillText(styles[styleIndex][3], toX(end), toY(laneIndex) + lane / 2);
    }
    context.font = `600 ${Math.min(em * 0.85, Math.max(row * 0.6, 10))}px ${style.fontFamily}`;
    context.textAlign = "left";
    visibleFaults.forEach(([node, time, label, color], index) => {
      context.fillStyle = getColor(color);
      context.fillRect(toX(time) - 1, node * row, 2.5, Math.max(row - gap, 3));
      // Position the label so that no bar and no later fault covers it.
      const nextFault = visibleFaults.slice(index + 1).find(([other]) => other === node);
      const end = nextFault ? toX(nextFault[1]) : width;
      const isDisplaced =
        nextFault && bars.some((bar) => Math.floor(bar[0] / slots) === node && bar[2] > time);
      const fullLabel = isDisplaced ? `← ${label}` : label; // the arrow points back from the next fault
      const text =
        row < 12 || context.measureText(fullLabel).width + 10 > end - toX(time) ? label[0] : fullLabel;
      const textWidth = context.measureText(text).width;
      const left = color === "warn" || isDisplaced ? end - textWidth - 7 : toX(time) + 7;
      context.fillStyle = getColor(`${color}-soft`);
      if (row >= 12) context.fillRect(left - 2, (node + 0.5) * row - size * 0.7, textWidth + 4, size * 1.3);
      context.fillStyle = getColor(color);
      context.fillText(text, left, (node + 0.5) * row);
    });
    context.fillStyle = getColor(this.run.failure ? "bad" : "good");
    if (duration <= visibleUntil) context.fillRect(toX(duration), 0, 2, height - gap);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Bar} bar
   * @param {[number, number, number, number]} box
   * @param {number} size
   * @param {(name: string) => string} getColor
   */
  paintBar(context, [, , , label, finalStyle, runningStyle, outcomeTime], [x, y, w, h], size, getColor) {
    const [, fill, stroke, symbol, hatched, dashed] =
      this.run.timeline.styles[outcomeTime <= this.visibleUntil ? finalStyle : runningStyle];
    if (h < 7 || w < 5) {
      context.fillStyle = getColor(stroke);
      context.fillRect(x, y, Math.max(w - (w > 3 ? 0.7 : 0), 0.7), h);
      return;
    }
    context.beginPath();
    context.roundRect(x + 0.5, y + 0.5, w - 1.5, h - 1, Math.min(4, h / 4));
    context.fillStyle = getColor(fill);
    context.strokeStyle = getColor(stroke);
    context.fill();
    context.setLineDash(dashed ? [5, 3] : []);
    context.stroke();
    if (hatched) {
      context.save();
      context.clip();
      context.beginPath();
      for (let left = x - h; left < x + w; left += 9) {
        context.moveTo(left, y + h);
        context.lineTo(left + h, y);
      }
      context.setLineDash([]);
      context.globalAlpha = 0.28;
      context.stroke();
      context.restore();
    }
    if (size < 8 || w < 14) return;
    // "nightly/map-4 retry" shrinks to "map-4 retry", "map-4" and "m4".
    const unqualifiedLabel = label.slice(label.lastIndexOf("/") + 1);
    const task = unqualifiedLabel.split(/:? /)[0];
    const names = [label, unqualifiedLabel, task, task.replace(/^(\w)\D*(\d+).*/, "$1$2"), ""];
    const candidates = names.map((name) => `${symbol} ${name}`.trim());
    const text = candidates.find((candidate) => context.measureText(candidate).width < w * 0.9 - 3) ?? "";
    context.fillStyle = getColor("text");
    context.fillText(
      text,
      Math.max(x, 0) + Math.min(6, (w - context.measureText(text).width) / 2),
      y + h / 2,
    );
  }
}
