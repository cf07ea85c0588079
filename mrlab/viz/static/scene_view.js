// Draws and animates a scene, such as the Data view or the Cluster view.

/** @import { OpenFaultMenu, Scene, Shape, View } from "./types.js" */
/** @import { Playback } from "./playback.js" */
import { createElement, createSvgElement } from "./dom.js";
import { getRunningBars } from "./playback.js";
import { drawShape, drawSlot } from "./shapes.js";

const TRANSITION_MS = 650;
const TALL_SCENE_HEIGHT = 680; // a taller scene scrolls anyway, so it is not scaled down

/** @implements {View} */
export class SceneView {
  /**
   * @param {Scene} scene
   * @param {Playback} playback
   * @param {OpenFaultMenu | null} openFaultMenu
   */
  constructor(scene, playback, openFaultMenu) {
    this.playback = playback;
    this.openFaultMenu = openFaultMenu;
    /** @type {Shape[]} */
    this.shapes = scene.shapes.map((shape) => ({ ...scene.defaults, ...shape }));
    /** @type {Map<number, SVGGElement>} the displayed elements, by shape index */
    this.drawnShapes = new Map();
    this.step = -2;
    this.shapeLayer = createSvgElement("g");
    this.slots = createSvgElement("g");
    this.transitionLayer = createSvgElement("g", { class: "transitions" });
    this.image = createSvgElement(
      "svg",
      { viewBox: `-2 -2 ${scene.width + 4} ${scene.height + 4}` },
      this.shapeLayer,
      this.transitionLayer,
    );
    this.element = createElement("div", { class: "scene" }, this.image);
    this.element.style.setProperty("--width", String(scene.width));
    this.element.style.setProperty("--height", String(scene.height));
    this.element.classList.toggle("tall", scene.height > TALL_SCENE_HEIGHT);
    this.image.addEventListener("click", (event) => {
      if (!(/** @type {Element} */ (event.target).closest("[role=button]"))) playback.followKey(null);
    });
  }

  draw() {
    const { playback, shapes, drawnShapes } = this;
    const { step, key } = playback;
    const stepDelta = step - this.step;
    if (stepDelta) this.cancelTransitions();
    /** @type {SVGGElement | null} */
    let next = null;
    for (let index = shapes.length - 1; index >= 0; index--) {
      const shape = shapes[index];
      const visibility = playback.getVisibility(shape);
      let group = drawnShapes.get(index);
      if (visibility === "absent") {
        group?.remove();
        drawnShapes.delete(index);
        continue;
      }
      if (!group) {
        group = this.createShapeElement(shape);
        drawnShapes.set(index, this.shapeLayer.insertBefore(group, next));
      }
      const isHighlighted = key !== null && shape.keys.includes(key);
      const isPath = shape.points.length > 0 && shape.keys.length > 0;
      group.classList.toggle("highlighted", isHighlighted);
      group.classList.toggle(
        "dim",
        key !== null && !isHighlighted && (shape.monospace || shape.y2 !== null || isPath),
      );
      group.classList.toggle("preview", visibility === "preview");
      group.classList.toggle("new", shape.monospace && step > 0 && shape.start_step === step);
      next = group;
    }
    this.fillSlots();
    if (Math.abs(stepDelta) === 1) this.animateTransitions(Math.max(step, this.step), stepDelta < 0);
    if (stepDelta && step) this.scrollToLatest(step);
    this.step = step;
  }

  invalidate() {
    this.step = -2;
  }

  /** @param {Shape} shape */
  createShapeElement(shape) {
    const { key, node } = shape;
    const { playback, openFaultMenu } = this;
    const group = drawShape(shape);
    /** @type {(label: string, action: () => void) => void} */
    const addClickHandler = (label, action) => {
      group.setAttribute("role", "button");
      group.setAttribute("aria-label", label);
      group.addEventListener("click", action);
    };
    if (key !== null) {
      addClickHandler(`Follow ${shape.text}`, () => playback.followKey(playback.key === key ? null : key));
    } else if (node !== null && openFaultMenu) {
      addClickHandler(`Break node ${node}`, () => openFaultMenu(node, group.getBoundingClientRect()));
      group.tabIndex = 0;
    }
    return group;
  }

  fillSlots() {
    const { run, time, step, revealed } = this.playback;
    const slots = [...this.drawnShapes].filter(([index]) => this.shapes[index].lane !== null);
    if (!slots.length) return;
    const running = getRunningBars(run.timeline, time, step);
    this.slots.replaceChildren();
    for (const [index] of slots) {
      const bar = running.get(this.shapes[index].lane ?? -1);
      if (bar)
        this.slots.append(
          drawSlot(this.shapes[index], bar, run.timeline.styles[bar[5]], revealed ? time : null),
        );
    }
    this.drawnShapes.get(Math.max(...slots.map(([index]) => index)))?.after(this.slots);
  }

  /**
   * Animate the shapes that start at `step` from their origins, or to them if `backwards`.
   * @param {number} step
   * @param {boolean} backwards
   */
  animateTransitions(step, backwards) {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches || this.playback.isStepHidden(step)) return;
    const arrivals = [...this.shapes.entries()].filter(
      ([, shape]) => shape.start_step === step && shape.origins.length,
    );
    const duration = TRANSITION_MS / this.playback.speed;
    arrivals.forEach(([index, shape], order) => {
      const awaitsOrigin = shape.origins.some((originIndex) => this.shapes[originIndex].start_step === step);
      const delay = (duration * 0.5 * order) / arrivals.length + (awaitsOrigin && !backwards ? duration : 0);
      for (const origin of shape.origins.map((originIndex) => this.shapes[originIndex])) {
        // When several records are combined, animate the inputs. Otherwise animate the resulting shape.
        const movingShape =
          origin.key !== null && shape.origins.length > 1 ? { ...origin, x: shape.x, y: shape.y } : shape;
        const movingElement = this.transitionLayer.appendChild(drawShape(movingShape));
        const transform = [`translate(${origin.x - shape.x}px, ${origin.y - shape.y}px)`, "none"];
        const path = { transform, visibility: ["visible", "visible"] };
        const direction = backwards ? "reverse" : "normal";
        const animation = movingElement.animate(path, {
          duration,
          delay,
          direction,
          easing: "ease-in-out",
        });
        animation.onfinish = () => movingElement.remove();
      }
      if (!backwards) this.drawnShapes.get(index)?.animate({ opacity: [0, 0] }, duration + delay);
    });
  }

  cancelTransitions() {
    for (const animation of this.image.getAnimations({ subtree: true })) animation.cancel();
    this.transitionLayer.replaceChildren();
  }

  /**
   * If the scene overflows its container, scroll to the most recently added shape.
   * @param {number} step
   */
  scrollToLatest(step) {
    const { element } = this;
    if (element.scrollHeight <= element.clientHeight + 1 && element.scrollWidth <= element.clientWidth + 1)
      return;
    const boxes = [...this.drawnShapes].filter(
      ([index]) => this.shapes[index].y2 === null && this.shapes[index].start_step <= step,
    );
    const latest = boxes.reduce(
      (latestStep, [index]) => Math.max(latestStep, this.shapes[index].start_step),
      1,
    );
    const latestBoxes = boxes.filter(([index]) => this.shapes[index].start_step === latest);
    const group = (latestBoxes.find(([index]) => this.shapes[index].monospace) ?? latestBoxes[0])?.[1];
    if (!group) return;
    const [box, frame] = [group.getBoundingClientRect(), element.getBoundingClientRect()];
    if (box.top < frame.top || box.bottom > frame.bottom - 40)
      element.scrollTop += box.top - frame.top - frame.height / 3;
    if (box.left < frame.left || box.right > frame.right)
      element.scrollLeft += box.right - frame.right + frame.width / 4;
  }
}
