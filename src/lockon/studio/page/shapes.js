// How targets and the calibration look on the picture. `place` takes a point of the video to the screen.
import { polyline } from "./canvas.js";
import { distance, touch } from "./geometry.js";

const LABEL = 16, AXIS = 60;

function rectangle(place, [x, y, w, h]) {
  const [left, top] = place([x, y]), [right, bottom] = place([x + w, y + h]);
  return [left, top, right - left, bottom - top];
}

/** Above the point if there is room, and otherwise below it; never off the canvas's sides.
 * It is left out if it would cover one of the labels that have `taken` their places. */
function drawLabel(pen, text, [x, y], colour, taken = []) {
  const width = pen.measureText(text).width + 8, left = Math.max(0, Math.min(x - 1, pen.canvas.clientWidth - width));
  const top = y - LABEL - 5 >= 0 ? y - LABEL - 5 : Math.max(0, y) + 5, area = [left, top, width, LABEL];
  if (taken.some(other => touch(area, other))) return;
  taken.push(area);
  Object.assign(pen, { fillStyle: colour }).fillRect(...area);
  Object.assign(pen, { fillStyle: "#000" }).fillText(text, left + 4, top + 12);
}

function drawDot(pen, point, colour, radius) {
  pen.beginPath();
  pen.arc(...point, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: colour, strokeStyle: "#000", lineWidth: 1 }).fill();
  pen.stroke();
}

export function drawTargets(pen, place, shapes) {
  const selectedFirst = [...shapes.filter(shape => shape.selected), ...shapes.filter(shape => !shape.selected)], taken = [];
  for (const shape of selectedFirst.toReversed()) drawTarget(pen, place, shape);
  for (const { box, label, stale, colour } of selectedFirst.filter(({ box, label }) => box && label)) {
    const area = rectangle(place, box);
    if (touch(area, [0, 0, pen.canvas.clientWidth, pen.canvas.clientHeight])) drawLabel(pen, stale ? `${label}  out of date` : label, area, colour, taken);
  }
}

function drawTarget(pen, place, { box, corners, colour, selected, stale, outline, trail = [], candidates = [], clicks = [] }) {
  pen.save();
  pen.globalAlpha = stale ? 0.5 : 1;
  if (outline) pen.drawImage(outline.image, ...rectangle(place, outline.bounds));
  polyline(pen, trail.map(point => point && place(point)), colour);
  Object.assign(pen, { strokeStyle: colour, lineWidth: 1.5 }).setLineDash([6, 4]);
  for (const candidate of candidates) pen.strokeRect(...rectangle(place, candidate));
  pen.setLineDash([]);
  if (corners) {
    polyline(pen, [...corners, corners[0]].map(place), colour, 1.5);
    if (selected) for (const corner of corners) drawDot(pen, place(corner), colour, 4);
  } else if (box) {
    const [x, y, w, h] = rectangle(place, box);
    Object.assign(pen, { fillStyle: colour, lineWidth: outline ? 1 : 2 }).strokeRect(x, y, w, h);
    if (selected) for (const cx of [x, x + w]) for (const cy of [y, y + h]) pen.fillRect(cx - 3, cy - 3, 6, 6);
  }
  pen.restore();
  for (const [x, y, onTarget] of clicks) {
    const [cx, cy] = place([x, y]);
    drawDot(pen, [cx, cy], onTarget ? "#fff" : "#ff6b57", 6);
    polyline(pen, [[cx - 3.5, cy], [cx + 3.5, cy], null, ...onTarget ? [[cx, cy - 3.5], [cx, cy + 3.5]] : []], "#000", 1.5);
  }
}

function drawPath(pen, path, colour) {
  polyline(pen, path, "#000", 3.5);
  polyline(pen, path, colour, 1.5);
}

/** An arrow for x and, unless it is on a plane whose perspective would turn it, one for y. */
function drawAxes(pen, [origin, towards], { up, on_plane }) {
  const turn = towards ? Math.atan2(towards[1] - origin[1], towards[0] - origin[0]) : 0;
  const side = (Math.cos(turn) < 0 ? -1 : 1) * (up ? -1 : 1);
  const along = ([x, y], angle, length) => [x + length * Math.cos(angle), y + length * Math.sin(angle)];
  const arrows = on_plane ? towards && { x: turn } : { x: turn, y: turn + side * Math.PI / 2 };
  for (const [name, angle] of Object.entries(arrows ?? {})) {
    const tip = along(origin, angle, name === "x" && towards ? Math.max(AXIS, distance(origin, towards)) : AXIS);
    drawPath(pen, [origin, tip, null, along(tip, angle + 2.7, 10), tip, along(tip, angle - 2.7, 10)], "#fff");
    const [x, y] = along(tip, angle, 14);
    drawLabel(pen, name, [x - 6, y + 13], "#fff");
  }
  drawDot(pen, origin, "#fff", 4);
}

export function drawGuide(pen, place, guide) {
  const { kind, label, points } = guide, placed = points.map(place), colour = kind === "zone" ? "#ffe9a8" : "#fff";
  if (!points.length) return;
  if (kind === "origin") return drawAxes(pen, placed, guide);
  drawPath(pen, kind === "zone" || kind === "plane" ? [...placed, placed[0]] : placed, colour);
  for (const point of placed) drawDot(pen, point, colour, 3);
  const [x, y] = placed[kind === "angle" ? 1 : 0];
  if (label) drawLabel(pen, label, [x + 6, kind === "angle" ? y + 2 * LABEL : y], colour);
}
