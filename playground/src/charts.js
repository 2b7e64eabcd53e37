// Draws the figures that python/matplotlib describes.
import * as Plot from "@observablehq/plot";

import { element } from "./dom.js";

const DASHES = new Map([
  ["--", "6 4"],
  [":", "1 4"],
  ["-.", "6 3 1 3"],
]);
const SYMBOLS = new Map([
  ["*", "star"],
  ["x", "times"],
  ["+", "plus"],
  ["s", "square"],
  ["^", "triangle"],
  ["D", "diamond"],
]);

/** A colour for CSS. "C0" to "C9" are matplotlib's cycle, and black is the colour of the text. */
function colourOf(name) {
  if (/^C\d$/.test(name)) return `var(--series-${name[1]})`;
  const isPlain = /^#?\w+$/.test(name) && CSS.supports("color", name);
  return isPlain && name !== "black" ? name : "currentColor";
}

/** A mark with its colour settled, and with a gap wherever a log scale has no place for a point. */
function prepared(panel) {
  let next = 0;
  const on = (axis, values) => values.map((x) => (axis.log && x <= 0 ? null : x));
  return panel.marks.map((mark) => ({
    ...mark,
    x: on(panel.x, mark.x),
    y: on(panel.y, mark.y),
    color: colourOf(mark.color || `C${next++ % 10}`),
    hasLine: mark.kind === "line" && !["", "None", "none"].includes(mark.linestyle),
  }));
}

function drawn(
  { kind, x, y, color, alpha, hasLine, linestyle, linewidth, marker, markersize },
  log,
) {
  const at = { x: (_, i) => x[i], y: (_, i) => y[i], opacity: alpha, clip: false };
  if (kind === "bar") {
    const base = log ? Math.min(...y.filter((height) => height !== null)) / 2 : 0;
    const bar = { y1: base, y2: at.y, fill: color, opacity: alpha };
    return typeof x[0] === "string"
      ? Plot.barY(y, { ...bar, x: at.x })
      : Plot.rect(y, { ...bar, x1: (_, i) => x[i] - 0.4, x2: (_, i) => x[i] + 0.4 });
  }
  const line = {
    stroke: color,
    strokeWidth: linewidth ?? 1.8,
    strokeDasharray: DASHES.get(linestyle),
  };
  const radius = (markersize ?? 6) / (marker === "." ? 3 : 2);
  const dot = { fill: color, stroke: color, r: radius, symbol: SYMBOLS.get(marker) };
  return [
    hasLine ? Plot.line(y, { ...at, ...line }) : null,
    marker ? Plot.dot(y, { ...at, ...dot }) : null,
  ];
}

function shortNumber(x) {
  const isPlain = x === 0 || (Math.abs(x) >= 0.001 && Math.abs(x) < 100_000);
  if (isPlain) return String(+x.toPrecision(6));
  return (+x.toPrecision(4)).toExponential().replace("+", "");
}

/** The options of the "x" or the "y" scale, which covers all of `marks`. */
function scale(name, axis, marks, ticks) {
  const values = marks.flatMap((mark) => mark[name]).filter((x) => x !== null);
  if (typeof values[0] === "string") return { type: "band", domain: [...new Set(values)] };
  // A bar has a width, and a base.
  const edges = (x) => (name === "x" ? [x - 0.5, x + 0.5] : [x, axis.log ? x / 2 : 0]);
  const covered = marks.some((mark) => mark.kind === "bar") ? values.flatMap(edges) : values;
  const extreme = (pick) => covered.reduce((a, b) => pick(a, b), covered[0] ?? 1);
  const domain = [axis.limits[0] ?? extreme(Math.min), axis.limits[1] ?? extreme(Math.max)];
  return {
    ...(axis.log ? { type: "log", base: axis.log, ticks: logTicks(domain, axis.log) } : { ticks }),
    domain,
    tickFormat: (x) => (axis.integer && !Number.isInteger(x) ? "" : shortNumber(x)),
    inset: 6,
  };
}

/** Up to seven powers of the base. A range that holds too few of those gets five even steps. */
function logTicks([low, high], base) {
  const [first, last] = [low, high].map((x) => Math.log(x) / Math.log(base));
  const start = Math.ceil(first - 1e-9);
  const span = Math.floor(last + 1e-9) - start;
  if (!(span >= 1)) {
    const steps = [0.05, 0.275, 0.5, 0.725, 0.95];
    return steps.map((share) => +(low * (high / low) ** share).toPrecision(3));
  }
  const step = Math.ceil(span / 6);
  return Array.from({ length: Math.floor(span / step) + 1 }, (_, i) => base ** (start + i * step));
}

function colourScale({ cmap, range }) {
  const name = cmap.replace(/_r$/, "");
  const reverse = (name === "gray") !== cmap.endsWith("_r"); // "gray" is "Greys" backwards
  return {
    type: "linear",
    scheme: name === "gray" ? "greys" : name,
    reverse,
    domain: range,
    clamp: true,
  };
}

function picture({ image }, width) {
  const [rows, columns] = image.shape;
  const side = Math.min(width - 6, (260 * columns) / rows);
  return Plot.plot({
    width: side,
    height: (side * rows) / columns,
    margin: 0,
    axis: null,
    y: { reverse: true },
    color: colourScale(image),
    marks: [
      Plot.raster(image.pixels, { width: columns, height: rows, imageRendering: "pixelated" }),
    ],
  });
}

function legend(marks) {
  const keys = marks
    .filter((mark) => mark.label)
    .map((mark) => {
      const key = element("i", { className: mark.hasLine ? "line" : "dot" });
      key.style.color = mark.color;
      if (DASHES.has(mark.linestyle)) key.style.borderTopStyle = "dashed";
      return element("span", {}, key, mark.label);
    });
  return element("div", { className: "legend" }, ...keys);
}

/** A figure as an element that is `width` pixels wide. */
export function chart({ panels, title, aspect, shared = {} }, width) {
  const [rows, columns] = panels[0].place;
  const size = {
    width: width / columns - (panels.some((panel) => panel.y.label) ? 32 : 0),
    height: Math.max(rows > 1 ? 110 : 190, Math.min(width * aspect, 215) / rows),
  };
  const everyMark = panels.flatMap(prepared);
  const grid = element("div", { className: "panels" });
  const below = [];
  for (const panel of panels) {
    const marks = prepared(panel);
    const body = panel.image
      ? picture(panel, size.width)
      : Plot.plot({
          ...size,
          marginTop: 8,
          marginLeft: 46,
          marginBottom: 22,
          label: null,
          style: "font: inherit",
          axis: panel.bare ? null : true,
          x: scale("x", panel.x, shared.x ? everyMark : marks, size.width / 80),
          y: scale("y", panel.y, shared.y ? everyMark : marks, size.height / 40),
          grid: panel.grid !== 0 && !panel.bare,
          marks: marks.map((mark) => drawn(mark, panel.y.log)),
        });
    const beside = element(
      "div",
      { className: "beside" },
      element("span", {}, panel.y.label),
      body,
    );
    const cell = element("div", {}, element("b", {}, panel.title ?? ""), beside, panel.x.label);
    if (panel.legend) cell.append(legend(marks));
    if (panel.colorbar && panel.image) below.push(Plot.legend({ color: colourScale(panel.image) }));
    const [, across, index] = panel.place;
    cell.style.gridArea = `${Math.ceil(index / across)} / ${((index - 1) % across) + 1}`;
    grid.append(cell);
  }
  return element("figure", { className: "chart" }, element("b", {}, title ?? ""), grid, ...below);
}
