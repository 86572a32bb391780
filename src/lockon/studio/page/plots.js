// A line plot with ticks at round numbers.
import { clamp, context, polyline } from "./canvas.js";

const LEFT = 42, RIGHT = 10, TOP = 18, BOTTOM = 16;

/** Multiples of 1, 2 or 5 times a power of ten, at most `most` of them, each with its label. */
export function ticks([low, high], most) {
  const rough = (high - low) / most, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map(factor => factor * power).find(step => step >= rough);
  const digits = Math.min(20, Math.max(0, -Math.floor(Math.log10(step) + 1e-9))), marks = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) marks.push([n * step, (n * step + 0).toFixed(digits)]);
  return marks;
}

/** The range of the values with a margin. One that is nearly nothing is widened. */
function range(values, fromZero) {
  const [low, high] = values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], fromZero ? [0, 0] : [Infinity, -Infinity]);
  const margin = Math.max((high - low) * 0.04, Math.abs(high) * 1e-4) || 1;
  return [fromZero ? 0 : low - margin, high + margin];
}

/** With `down` values grow downwards, and with `square` both axes have one scale. `curve` is dashed
 * over the points, and `band` is a range across. Gives the function from a pixel across to its value. */
export function plot(canvas, { title, points, colour, marked, curve = [], band = null, down = false, square = false, fromZero = false }) {
  const { pen, width, height } = context(canvas), room = [width - LEFT - RIGHT, height - TOP - BOTTOM];
  Object.assign(pen, { fillStyle: "#11151b" }).fillRect(LEFT, TOP, ...room);
  Object.assign(pen, { fillStyle: "#e7ebf1" }).fillText(title, LEFT, 12);
  const known = points.filter(Boolean);
  if (!known.length || room[0] <= 0) return;
  let ranges = [0, 1].map(axis => range(known.map(point => point[axis]), fromZero && axis));
  if (square) {
    const perPixel = Math.max(...ranges.map(([low, high], axis) => (high - low) / room[axis]));
    ranges = ranges.map(([low, high], axis) => [-1, 1].map(side => (low + high + side * perPixel * room[axis]) / 2));
  }
  const share = (value, axis) => (value - ranges[axis][0]) / (ranges[axis][1] - ranges[axis][0]);
  const across = x => LEFT + share(x, 0) * room[0], up = y => TOP + (down ? share(y, 1) : 1 - share(y, 1)) * room[1];
  Object.assign(pen, { fillStyle: "#9aa6b6", textAlign: "center" });
  for (const [x, label] of ticks(ranges[0], room[0] / 38)) {
    polyline(pen, [[across(x), TOP], [across(x), TOP + room[1]]], "#28303c", 1);
    pen.fillText(label, across(x), height - 3);
  }
  pen.textAlign = "right";
  for (const [y, label] of ticks(ranges[1], room[1] / 13)) {
    polyline(pen, [[LEFT, up(y)], [LEFT + room[0], up(y)]], "#28303c", 1);
    pen.fillText(label, LEFT - 4, up(y) + 4);
  }
  const place = point => point && [across(point[0]), up(point[1])];
  if (band) {
    const [from, to] = band.map(x => clamp(across(x), LEFT, LEFT + room[0]));
    Object.assign(pen, { fillStyle: "#2f6fed44" }).fillRect(from, TOP, to - from, room[1]);
  }
  polyline(pen, points.map(place), colour);
  if (points[marked]) {
    pen.beginPath();
    pen.arc(...place(points[marked]), 3, 0, 2 * Math.PI);
    Object.assign(pen, { fillStyle: "#fff" }).fill();
  }
  pen.beginPath();
  pen.rect(LEFT, TOP, ...room);
  pen.clip();
  pen.setLineDash([3, 4]);
  polyline(pen, curve.map(place), "#fff");
  return pixel => ranges[0][0] + (pixel - LEFT) / room[0] * (ranges[0][1] - ranges[0][0]);
}
