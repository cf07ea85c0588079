// The menu that injects a fault into a node, and the request that makes Python rerun the job with it.

/** @import { WidgetModel, OpenFaultMenu, Reply } from "./types.js" */
/** @import { Playback } from "./playback.js" */
import { createButton, createElement, formatSeconds } from "./dom.js";

const FAULT_ACTIONS = [
  ["kill", "✕ Kill it", "The node crashes permanently, and its local data is lost."],
  ["slow", "▼ Slow it down", "The node becomes a straggler: ten times slower from now on."],
  ["preempt", "◆ Preempt it", "Its running attempts are killed, but the node stays up."],
];
const REPLY_TIMEOUT_MS = 5000;

export class FaultMenu {
  /**
   * @param {Playback} playback
   * @param {WidgetModel} model
   * @param {HTMLElement} frame
   * @param {() => void} pause
   */
  constructor(playback, model, frame, pause) {
    this.playback = playback;
    this.model = model;
    this.frame = frame;
    this.pause = pause;
    this.menu = createElement("div", {
      class: "menu",
      role: "dialog",
      "aria-label": "Break a node",
      hidden: "",
    });
    this.notice = createElement("div", { class: "notice", role: "status", hidden: "" });
    /** @type {{ requestId: string, timer: number } | null} */
    this.pendingRequest = null;
    frame.addEventListener(
      "pointerdown",
      (event) => event.composedPath().includes(this.menu) || this.closeMenu(),
    );
  }

  /**
   * @param {number} runIndex
   * @returns {OpenFaultMenu | null} null if that run cannot be forked
   */
  getOpener(runIndex) {
    const { playback } = this;
    if (!this.model.send || !playback.revealed || !playback.runs.get(runIndex)?.forkable) return null;
    return (node, anchorRect) => {
      this.pause();
      if (playback.runIndex !== runIndex) playback.selectRun(runIndex);
      this.openMenu(node, anchorRect);
    };
  }

  /** @type {OpenFaultMenu} */
  openMenu(node, anchorRect) {
    const { menu } = this;
    const { time, step, lastStep } = this.playback;
    const choices = FAULT_ACTIONS.map(([action, name, description]) => {
      const choice = createButton(name, () => this.requestFork(action, node, time));
      choice.append(createElement("small", {}, description));
      return choice;
    });
    const finishedNotice = createElement(
      "p",
      {},
      "The job has ended. Step back to a time when it is running, and click the node again.",
    );
    menu.replaceChildren(
      createElement("h3", {}, `Node ${node} at ${formatSeconds(time)}`),
      ...(step === lastStep ? [finishedNotice] : choices),
    );
    menu.hidden = false;
    const frameRect = this.frame.getBoundingClientRect();
    menu.style.left = `${Math.max(4, Math.min(anchorRect.left - frameRect.left + 8, frameRect.width - menu.offsetWidth - 8))}px`;
    const below = Math.min(anchorRect.bottom, anchorRect.top + 36) - frameRect.top + 4;
    menu.style.top = `${Math.max(4, Math.min(below, frameRect.height - menu.offsetHeight - 8))}px`;
    choices[0].focus({ preventScroll: true });
  }

  closeMenu() {
    if (this.menu.matches(":focus-within")) this.frame.focus({ preventScroll: true });
    this.menu.hidden = true;
  }

  /**
   * @param {string} action
   * @param {number} node
   * @param {number} time
   */
  requestFork(action, node, time) {
    this.closeMenu();
    this.cancelRequest();
    const requestId = String(Math.random()); // every view of the widget receives the reply
    const timeoutNotice = "Still waiting for Python. The job may be long, or the kernel busy or restarted.";
    this.pendingRequest = {
      requestId,
      timer: window.setTimeout(() => this.showNotice(timeoutNotice), REPLY_TIMEOUT_MS),
    };
    this.showNotice("Running the job again…");
    try {
      this.model.send?.({ request_id: requestId, run_index: this.playback.runIndex, action, node, time });
    } catch {
      this.cancelRequest();
      this.showNotice("The kernel that ran this job has shut down. Run the cell again.", true);
    }
  }

  /** @param {Reply} reply */
  handleReply(reply) {
    if (reply.request_id !== this.pendingRequest?.requestId) return;

    this.cancelRequest();
    this.showNotice(reply.error ?? "", true);
    if (!reply.error) this.playback.addFork(reply.run_index, JSON.parse(reply.run), reply.step);
  }

  cancelRequest() {
    clearTimeout(this.pendingRequest?.timer);
    this.pendingRequest = null;
  }

  /** @param {string} text */
  showNotice(text, isError = false) {
    this.notice.textContent = text;
    this.notice.hidden = !text;
    this.notice.classList.toggle("error", isError);
  }
}
