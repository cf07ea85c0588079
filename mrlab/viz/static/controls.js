// The playback buttons and the scrubber under the view.

/** @import { Playback } from "./playback.js" */
import { createButton, createElement, createIcon, createIconButton, formatSeconds } from "./dom.js";

const SPEEDS = [1, 2, 4, 0.5];
const STEP_DURATION_MS = 1700; // the time to read a caption
const MAX_PLAYBACK_MS = 90_000; // a long run plays faster, to stay within this limit

export class Controls {
  /** @param {Playback} playback */
  constructor(playback) {
    this.playback = playback;
    this.timer = 0;
    this.trackKey = ""; // identifies the run whose phases and fault marks are displayed
    this.play = createIconButton("play", "Play", "Space", () => this.togglePlayback());
    this.play.classList.add("primary");
    this.scrubber = createElement("input", { type: "range", min: "0", "aria-label": "Step" });
    this.scrubber.addEventListener("input", () => this.seekStep(this.scrubber.valueAsNumber));
    this.marks = createElement("div", { class: "marks", "aria-hidden": "true" });
    this.phases = createElement("nav", { class: "phases", "aria-label": "Phases" });
    this.position = createElement("span", { class: "position" });
    this.speed = createButton(
      "1×",
      () => {
        playback.speed = SPEEDS[(SPEEDS.indexOf(playback.speed) + 1) % SPEEDS.length];
        this.speed.textContent = `${playback.speed}×`;
      },
      { title: "Speed", class: "speed" },
    );
    this.element = createElement(
      "div",
      { class: "controls" },
      createElement(
        "div",
        { class: "transport" },
        createIconButton("start", "Previous phase", "Shift ←", () => this.jumpToPhase(-1)),
        createIconButton("back", "Step back", "←", () => this.seekStep(playback.step - 1)),
        this.play,
        createIconButton("forward", "Step forward", "→", () => this.seekStep(playback.step + 1)),
        createIconButton("end", "Next phase", "Shift →", () => this.jumpToPhase(1)),
      ),
      createElement("div", { class: "track" }, this.phases, this.marks, this.scrubber),
      this.position,
      this.speed,
    );
  }

  /** @param {number} step */
  seekStep(step) {
    this.pause();
    this.playback.goToStep(step);
  }

  /** @param {1 | -1} direction */
  jumpToPhase(direction) {
    this.pause();
    this.playback.jumpToPhase(direction);
  }

  togglePlayback() {
    if (this.timer) return this.pause();
    this.playFromStep(this.playback.step === this.playback.lastStep ? 0 : this.playback.step + 1);
  }

  /** @param {number} step */
  playFromStep(step) {
    const { playback } = this;
    playback.goToStep(step);
    if (playback.step === playback.lastStep) return this.pause();
    const delayMs = Math.min(STEP_DURATION_MS, MAX_PLAYBACK_MS / playback.lastStep) / playback.speed;
    this.timer = window.setTimeout(() => this.playFromStep(playback.step + 1), delayMs);
    this.setPlayButton("pause", "Pause");
  }

  pause() {
    if (this.timer) this.setPlayButton("play", "Play");
    clearTimeout(this.timer);
    this.timer = 0;
  }

  /**
   * @param {"play" | "pause"} name
   * @param {string} text
   */
  setPlayButton(name, text) {
    this.play.replaceChildren(createIcon(name));
    this.play.setAttribute("aria-label", text);
    this.play.title = `${text} (Space)`;
  }

  draw() {
    const { run, step, time, lastStep, runIndex, revealed } = this.playback;
    if (this.trackKey !== `${runIndex} ${revealed}`) this.buildTrack();
    this.scrubber.value = String(step);
    this.scrubber.setAttribute("aria-valuetext", `step ${step} of ${lastStep}`);
    this.scrubber.style.setProperty("--done", `${(100 * step) / (lastStep || 1)}%`);
    const now = createElement("span", {}, createElement("b", {}, formatSeconds(time)), ` ${run.clock}`);
    this.position.replaceChildren(now, createElement("span", {}, `step ${step} of ${lastStep}`));
    const phase = run.steps.findLast(([, , name], index) => name && index <= step)?.[2];
    run.phases.forEach(([name, end], index) => {
      this.phases.children[index].setAttribute("aria-current", String(name === phase));
      this.phases.children[index].classList.toggle("done", end <= step);
    });
    const current = this.phases.querySelector("[aria-current=true]");
    if (current instanceof HTMLElement)
      this.phases.scrollLeft = current.offsetLeft - (this.phases.clientWidth - current.offsetWidth) / 2;
  }

  buildTrack() {
    const { run, lastStep, runIndex, revealed } = this.playback;
    this.trackKey = `${runIndex} ${revealed}`;
    this.scrubber.max = String(lastStep);
    const phases = run.phases.map(([name]) => {
      const end = run.steps.findLastIndex(
        ([, , stepPhase], index) => stepPhase === name && !this.playback.isStepHidden(index),
      );
      const phase = createButton(name, () => this.seekStep(end), { title: `Go to the end of this phase` });
      phase.hidden = end < 0; // the name of a hidden phase could reveal the answer
      return phase;
    });
    this.phases.replaceChildren(...phases);
    let nextFreePercent = 0; // a mark left of this position would overlap the previous one
    const marks = run.steps.flatMap(([, , , mark], step) => {
      const percent = (100 * step) / lastStep;
      if (!mark || step > lastStep || percent < nextFreePercent) return [];
      nextFreePercent = percent + 2;
      return [createElement("span", { style: `left: ${percent}%` }, mark)];
    });
    this.marks.replaceChildren(...marks);
  }
}
