// The engine-independent frame of every view: title, tabs, run selector, caption, controls and shortcuts.

import { Controls } from "./controls.js";
import { CounterView } from "./counters.js";
import { createButton, createElement, createIconButton } from "./dom.js";
/** @import { WidgetModel, Reply, PlayerModel, View } from "./types.js" */
import { FaultMenu } from "./fault_menu.js";
import { Playback } from "./playback.js";
import { SceneView } from "./scene_view.js";
import { TimelineView } from "./timeline.js";

const TABS = ["data", "timeline", "cluster", "counters"];

export class Shell {
  /**
   * @param {PlayerModel} playerModel
   * @param {WidgetModel} model
   * @param {{ toggleFullScreen(): void, toggleTheme(): void }} host
   */
  constructor(playerModel, model, host) {
    const playback = new Playback(playerModel, () => this.draw());
    this.playback = playback;
    this.model = model;
    this.host = host;
    this.element = createElement("div", {
      class: "shell",
      tabindex: "0",
      role: "group",
      "aria-label": "Run player",
    });
    this.controls = new Controls(playback);
    this.faultMenu = new FaultMenu(playback, model, this.element, () => this.controls.pause());
    /** @type {Map<string, View>} */
    this.views = new Map();
    /** @type {View | undefined} */
    this.view = undefined;
    this.layoutKey = "";
    this.title = createElement("div", { class: "title" });
    this.tabs = createElement("div", { class: "tabs", role: "tablist" });
    this.runs = createElement("div", { class: "runs", role: "group", "aria-label": "Runs" });
    this.frame = createElement("div", { class: "frame", role: "tabpanel" });
    this.caption = createElement("p", { class: "caption", "aria-live": "polite" });
    this.aside = createElement("div", { class: "aside" });
    this.notes = createElement("div", { class: "notice" });
    this.failure = createElement("details", { class: "failure" });
    const tools = [
      createIconButton("theme", "Light or dark", "T", host.toggleTheme),
      createIconButton("full", "Full screen", "F", host.toggleFullScreen),
    ];
    this.element.append(
      createElement("header", {}, this.title, createElement("div", { class: "tools" }, this.tabs, ...tools)),
      this.runs,
      this.faultMenu.notice,
      this.notes,
      this.failure,
      this.frame,
      createElement("div", { class: "caption-bar" }, this.caption, this.aside),
      this.controls.element,
      this.faultMenu.menu,
    );
    this.element.addEventListener("keydown", (event) => this.handleKeyDown(event));
  }

  draw() {
    const { playback } = this;
    const layoutKey = [playback.view, playback.runIndex, playback.runs.size, playback.revealed].join();
    if (layoutKey !== this.layoutKey) {
      this.layoutKey = layoutKey;
      this.preserveFocus(() => this.updateLayout());
    }
    this.preserveFocus(() => {
      this.view?.draw();
      this.controls.draw();
      this.drawAside();
    });
    const caption = playback.caption.replace(/(\d) s\b/g, "$1\u00a0s"); // keep a unit beside its number
    if (this.caption.textContent !== caption) this.caption.textContent = caption;
  }

  /**
   * Run `change`. If it removes the focused element, focus the player so that it still receives key events.
   * @param {() => void} change
   */
  preserveFocus(change) {
    const focused = this.element.matches(":focus-within");
    change();
    if (focused && !this.element.matches(":focus-within")) this.element.focus({ preventScroll: true });
  }

  /** @param {Reply} reply */
  handleReply(reply) {
    const run = this.playback.runs.get(reply.run_index);
    if (reply.explanation === undefined || !run) return this.faultMenu.handleReply(reply);
    run.explanation = reply.explanation;
    this.draw();
  }

  /** Redraw after a change of size or theme. */
  refresh() {
    this.view?.invalidate?.();
    this.draw();
  }

  updateLayout() {
    const { playback } = this;
    const { run } = playback;
    this.title.replaceChildren(
      createElement("b", {}, run.title),
      " ",
      createElement("span", {}, run.subtitle),
    );
    this.title.title = `${run.title}: ${run.subtitle}`;
    const tabs = TABS.filter((name) => playback.hasView(name)).map((name) => {
      const state = {
        role: "tab",
        "aria-selected": String(name === playback.view),
        title: `Key ${TABS.indexOf(name) + 1}`,
      };
      return createButton(name[0].toUpperCase() + name.slice(1), () => playback.openView(name), state);
    });
    this.tabs.replaceChildren(...tabs);
    const choices = [...playback.runs].map(([runIndex, { label, outcome }]) => {
      const choice = createButton(label, () => playback.selectRun(runIndex), {
        "aria-pressed": String(runIndex === playback.runIndex),
      });
      choice.title = outcome;
      return choice;
    });
    this.runs.replaceChildren(createElement("span", {}, "Playing"), ...choices);
    this.runs.hidden = choices.length < 2 || !playback.revealed;
    this.notes.textContent = run.notes.join(" ");
    this.notes.hidden = !run.notes.length || !playback.revealed;
    const [headline, ...rest] = (run.failure ?? "").trim().split("\n");
    this.failure.replaceChildren(
      createElement("summary", {}, `The job failed. ${headline}`),
      createElement("pre", {}, rest.join("\n")),
    );
    this.failure.hidden = !run.failure || !playback.revealed;

    const scene = run.scenes[playback.view];
    const name = [
      playback.view,
      scene ? playback.runIndex : playback.comparedIndexes,
      playback.revealed,
    ].join();
    const view = this.views.get(name) ?? this.createView();
    this.views.set(name, view);
    if (view !== this.view) {
      this.frame.replaceChildren(view.element);
      view.invalidate?.();
    }
    this.view = view;
  }

  /** @returns {View} */
  createView() {
    const { playback, faultMenu } = this;
    const requestExplanation = () => this.model.send?.({ explain: playback.runIndex });
    if (playback.view === "timeline")
      return new TimelineView(playback, (runIndex) => faultMenu.getOpener(runIndex), requestExplanation);
    if (playback.view === "counters") return new CounterView(playback);
    return new SceneView(
      playback.run.scenes[playback.view],
      playback,
      faultMenu.getOpener(playback.runIndex),
    );
  }

  /** Draw the panel beside the caption: the followed key, or hints on the available actions. */
  drawAside() {
    const { playback, aside } = this;
    const scene = playback.run.scenes[playback.view];
    const keys = scene?.keys ?? [];
    const state = `${this.layoutKey} ${playback.key}`;
    if (aside.dataset.state === state) return;
    aside.dataset.state = state;
    aside.classList.toggle("following", playback.key !== null && playback.revealed);
    if (!playback.revealed) {
      aside.replaceChildren(
        createButton("Reveal what comes next", () => playback.reveal(), { class: "primary" }),
      );
    } else if (playback.key !== null) {
      const { name, description } = keys[playback.key];
      const stopButton = createButton("✕", () => playback.followKey(null), {
        "aria-label": "Stop following",
        title: "Stop following (Esc)",
      });
      aside.replaceChildren(
        createElement("span", {}, createElement("b", {}, `Following ${name}. `), description),
        stopButton,
      );
    } else {
      const hasNodes = playback.view === "timeline" || scene?.shapes.some(({ node }) => node !== undefined);
      const hints = [
        keys.length && `Click a ${scene.key_noun} to follow it.`,
        hasNodes && this.faultMenu.getOpener(playback.runIndex) && "Click a node to break it.",
        playback.view === "counters" && "A task's counters are added when it finishes.",
      ];
      aside.replaceChildren(...hints.filter(Boolean).map((hint) => createElement("div", {}, String(hint))));
    }
  }

  /** @param {KeyboardEvent} event */
  handleKeyDown(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter")) return;
    event.stopPropagation(); // otherwise the notebook would treat the key as a cell shortcut
    if (
      event.key === "Enter" ||
      (event.key === " " && target.matches(":is(button, summary):focus-visible"))
    ) {
      if (target instanceof SVGElement) target.dispatchEvent(new MouseEvent("click"));
      return;
    }
    if (target.matches(".zoom input")) return;
    const action = this.getKeyAction(
      event.key.length === 1 ? event.key.toLowerCase() : event.key,
      event.shiftKey,
    );
    if (action) this.faultMenu.closeMenu();
    action?.();
    if (action || this.view?.handleKey?.(event.key)) event.preventDefault();
  }

  /**
   * @param {string} key
   * @param {boolean} shift
   * @returns {(() => void) | undefined}
   */
  getKeyAction(key, shift) {
    const { playback, controls, host } = this;
    const keys = playback.run.scenes[playback.view]?.keys.length ?? 0;
    const nextKey = (playback.key ?? (shift ? 0 : -1)) + (shift ? keys - 1 : 1);
    if (/^[1-4]$/.test(key)) return () => playback.openView(TABS[Number(key) - 1]);
    return {
      ArrowRight: () => (shift ? controls.jumpToPhase(1) : controls.seekStep(playback.step + 1)),
      ArrowLeft: () => (shift ? controls.jumpToPhase(-1) : controls.seekStep(playback.step - 1)),
      PageDown: () => controls.seekStep(playback.step + 1), // what a presenter's clicker sends
      PageUp: () => controls.seekStep(playback.step - 1),
      Home: () => controls.seekStep(0),
      End: () => controls.seekStep(playback.lastStep),
      " ": () => controls.togglePlayback(),
      Escape: () => playback.followKey(null),
      k: () => playback.followKey(keys ? nextKey % keys : null),
      f: host.toggleFullScreen,
      t: host.toggleTheme,
    }[key];
  }

  dispose() {
    this.controls.pause();
    this.faultMenu.cancelRequest();
  }
}
