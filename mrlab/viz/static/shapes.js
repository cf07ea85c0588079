// Draws one shape of a scene as SVG.

/** @import { Bar, BarStyle, Shape } from "./types.js" */
import { createSvgElement } from "./dom.js";

const TEXT_PADDING = 6;
const LINE_HEIGHT = 1.25;

/** @param {string} name */
function getColor(name) {
  return name ? `var(--${name})` : "none";
}

/** @param {Shape} shape */
export function drawShape(shape) {
  const { x, y, w, h, y2, font_size: size } = shape;
  const group = createSvgElement("g", {
    class: `shape${shape.monospace ? " mono" : ""}${shape.bold ? " bold" : ""}`,
  });
  const paint = {
    class: "body",
    fill: getColor(shape.fill),
    stroke: getColor(shape.stroke),
    opacity: shape.opacity,
    "stroke-dasharray": shape.dashed ? "4 3" : "none",
  };
  if (shape.points.length) {
    const points = shape.points.map(([dx, dy]) => `${x + dx},${y + dy}`).join(" ");
    group.append(createSvgElement("polyline", { ...paint, points, "stroke-linejoin": "round" }));
  } else if (y2 !== null) {
    const middle = x + w / 2;
    const returnPath = h ? `v${h}C${middle} ${y2 + h} ${middle} ${y + h} ${x} ${y + h}Z` : "";
    group.append(
      createSvgElement("path", {
        ...paint,
        d: `M${x} ${y}C${middle} ${y} ${middle} ${y2} ${x + w} ${y2}${returnPath}`,
      }),
    );
  } else if (shape.fill || shape.stroke) {
    group.append(
      createSvgElement("rect", { ...paint, x, y, width: w, height: h, rx: Math.min(5, w / 4, h / 4) }),
    );
  }
  const font = { "font-size": size, fill: getColor(shape.text_color) };
  const baseline = y + h / 2 + size * 0.35;
  const rows = shape.text && size ? shape.text.split("\n") : [];
  const anchor = shape.centered
    ? { x: x + w / 2, "text-anchor": "middle" }
    : { x: x + TEXT_PADDING, "text-anchor": "start" };
  rows.forEach((row, index) => {
    group.append(
      createSvgElement(
        "text",
        { ...font, ...anchor, y: baseline + (index - (rows.length - 1) / 2) * size * LINE_HEIGHT },
        row,
      ),
    );
  });
  if (shape.right_text)
    group.append(
      createSvgElement(
        "text",
        { ...font, x: x + w - TEXT_PADDING, y: baseline, "text-anchor": "end" },
        shape.right_text,
      ),
    );
  if (shape.tooltip) {
    group.append(createSvgElement("title", {}, shape.tooltip));
    group.classList.add("has-tooltip");
  }
  return group;
}

/**
 * Draw `slot` with its running attempt and a progress bar.
 * @param {Shape} slot
 * @param {Bar} bar
 * @param {BarStyle} barStyle
 * @param {number | null} time null omits the progress bar, which would reveal the attempt's end
 */
export function drawSlot(slot, [, start, end, task], [name, fill, stroke, , , dashed], time) {
  const label = task || name;
  const maxLength = Math.floor(slot.w / 8);
  const text = label.length > maxLength ? `${label.slice(0, maxLength - 1)}…` : label;
  const group = drawShape({ ...slot, text, fill, stroke, dashed, text_color: "text" });
  if (time !== null) {
    const width = ((slot.w - 2) * (time - start)) / (end - start || 1);
    group.append(
      createSvgElement("rect", {
        x: slot.x + 1,
        y: slot.y + slot.h - 4,
        width,
        height: 3,
        fill: getColor(stroke),
      }),
    );
  }
  return group;
}
