// The playback state and its transitions. This module does not access the DOM.

/** @import { Bar, RunViewModel, Shape, PlayerModel, Timeline } from "./types.js" */

export class Playback {
  /**
   * @param {PlayerModel} playerModel
   * @param {() => void} onChange
   */
  constructor(playerModel, onChange) {
    this.playerModel = playerModel;
    this.onChange = onChange;
    /** The runs, keyed by their indexes in Python. */
    this.runs = new Map(playerModel.runs.entries());
    this.runIndex = 0;
    this.view = playerModel.view;
    this.step = playerModel.step;
    this.time = playerModel.time;
    this.revealed = playerModel.reveal;
    this.speed = 1;
    /** @type {number | null} the key that is being followed */
    this.key = null;
    if (playerModel.comparison) {
      // The last run is usually the subject of the comparison.
      this.runIndex = playerModel.runs.length - 1;
      [this.step, this.time] = [this.lastStep, this.run.timeline.duration];
    }
  }

  get run() {
    return /** @type {RunViewModel} */ (this.runs.get(this.runIndex));
  }

  /** The last step that is not hidden. */
  get lastStep() {
    return this.revealed ? this.run.steps.length - 1 : this.playerModel.step;
  }

  get caption() {
    return this.isStepHidden(this.step)
      ? "This step is hidden until you reveal the rest."
      : this.run.steps[this.step][1];
  }

  /** The runs to show side by side. With more than two forks, only the original and the selected fork. */
  get comparedIndexes() {
    if (!this.revealed) return [0];
    const indexes = [...this.runs.keys()];
    if (this.playerModel.comparison || indexes.length <= 3) return indexes;
    return [0, this.runIndex || indexes[indexes.length - 1]];
  }

  /** @param {number} step */
  isStepHidden(step) {
    return !this.revealed && (step > this.playerModel.step || this.playerModel.hidden_steps.includes(step));
  }

  /** @param {number} step */
  goToStep(step) {
    this.step = Math.max(0, Math.min(step, this.lastStep));
    this.time = this.run.steps[this.step][0];
    this.onChange();
  }

  /** @param {number} time */
  goToTime(time) {
    this.time = Math.max(
      0,
      Math.min(time, this.revealed ? this.run.timeline.duration : this.playerModel.time),
    );
    const reachedStep = this.run.steps.findLastIndex(([eventTime]) => eventTime <= this.time);
    this.step = Math.min(reachedStep, this.lastStep);
    this.onChange();
  }

  /** @param {1 | -1} direction */
  jumpToPhase(direction) {
    const stops = this.run.phases.map(([, step]) => step);
    if (direction > 0) this.goToStep(Math.min(this.lastStep, ...stops.filter((step) => step > this.step)));
    else this.goToStep(Math.max(0, ...stops.filter((step) => step < this.step)));
  }

  /**
   * Switch to another run at the same time, or at its last step if the current run is at its last.
   * @param {number} runIndex
   */
  selectRun(runIndex) {
    const { step, lastStep, time } = this;
    this.runIndex = runIndex;
    this.key = null;
    if (!this.hasView(this.view)) this.view = "timeline";
    if (step === 0 || step === lastStep) this.goToStep(step && this.lastStep);
    else this.goToTime(time);
  }

  /**
   * Add `fork`, select it, and go to `step`, the step of its new fault.
   * @param {number} runIndex
   * @param {RunViewModel} fork
   * @param {number} step
   */
  addFork(runIndex, fork, step) {
    this.runs.set(runIndex, fork);
    this.runIndex = runIndex;
    this.key = null;
    this.view = "timeline";
    this.goToStep(step);
  }

  /** @param {string} view */
  hasView(view) {
    return view === "timeline" || view === "counters" || view in this.run.scenes;
  }

  /** @param {string} view */
  openView(view) {
    if (!this.hasView(view)) return;
    this.view = view;
    this.followKey(null);
  }

  /** @param {number | null} key */
  followKey(key) {
    this.key = key;
    this.onChange();
  }

  reveal() {
    this.revealed = true;
    this.onChange();
  }

  /**
   * Return the visibility of `shape`. "preview" means that the followed key reaches it at a later step.
   * @param {Shape} shape
   * @returns {"absent" | "present" | "preview"}
   */
  getVisibility(shape) {
    const followed = this.key !== null && shape.keys.includes(this.key);
    if (this.step >= shape.end_step || this.isStepHidden(shape.start_step)) return "absent";
    if (shape.on_demand && !followed) return "absent";
    if (this.step < shape.start_step)
      return followed && this.step >= shape.preview_step ? "preview" : "absent";
    return !shape.transient || followed || this.step === shape.start_step ? "present" : "absent";
  }
}

/**
 * Return the bar in each lane at `time`.
 * @param {Timeline} timeline
 * @param {number} time
 * @param {number} step orders events that have equal times
 */
export function getRunningBars(timeline, time, step) {
  /** @type {(eventTime: number, eventStep: number) => boolean} */
  const hasOccurred = (eventTime, eventStep) => eventTime < time || (eventTime === time && eventStep <= step);
  /** @type {Map<number, Bar>} */
  const lanes = new Map();
  for (const bar of timeline.bars)
    if (hasOccurred(bar[1], bar[7]) && !hasOccurred(bar[2], bar[8])) lanes.set(bar[0], bar);
  return lanes;
}

/**
 * Return each counter's value at `step`. A counter that no task increments is null before the last step.
 * @param {RunViewModel} run
 * @param {number} step
 * @param {number} [columnFilter] the index of the only column to count
 * @returns {Map<string, number | null>}
 */
export function getCounterValues({ counters: { totals, changes }, steps }, step, columnFilter) {
  if (step === steps.length - 1 && columnFilter === undefined) return new Map(totals);
  /** @type {(number | null)[]} */
  const sums = totals.map(() => null);
  for (const [changeStep, column, row, amount] of changes)
    sums[row] = (sums[row] ?? 0) + (changeStep <= step && column === (columnFilter ?? column) ? amount : 0);
  return new Map(totals.map(([name], row) => [name, sums[row]]));
}

/**
 * Zoom `timeRange` by `factor` around `anchorTime`, clamped to [0, `maxTime`].
 * @param {[number, number]} timeRange
 * @param {number} factor
 * @param {number} anchorTime
 * @param {number} maxTime
 * @returns {[number, number]}
 */
export function zoomRange([from, to], factor, anchorTime, maxTime) {
  const length = Math.min(maxTime, Math.max((to - from) / factor, maxTime / 1e5));
  const start = Math.max(
    0,
    Math.min(anchorTime - ((anchorTime - from) / (to - from)) * length, maxTime - length),
  );
  return [start, start + length];
}

/**
 * Return round tick times that divide `timeRange` into at most `maxCount` intervals.
 * @param {[number, number]} timeRange
 * @param {number} maxCount
 */
export function computeAxisTicks([from, to], maxCount) {
  const power = 10 ** Math.floor(Math.log10((to - from) / maxCount));
  const interval = power * ([1, 2, 5].find((factor) => (to - from) / (power * factor) <= maxCount) ?? 10);
  const first = Math.ceil(from / interval);
  const length = Math.floor(to / interval + 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * interval).toPrecision(12)));
}
