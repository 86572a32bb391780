// The drags that tools are made of. `done` is given the result at the drop.
import { boxOf, distance, encloses } from "./geometry.js";
import { SLIP } from "./gestures.js";
import { drawGuide, drawTargets } from "./shapes.js";

const FINE = 0.2;

/** Which of a box's left, top, right and bottom a drag from a point would move, or null. */
export function sidesAt([x, y, w, h], [px, py], scale) {
  const reach = SLIP / scale, inside = [px - x, py - y, x + w - px, y + h - py];
  if (inside.some(depth => depth < -reach)) return null;
  const sides = inside.map((depth, n) => depth < Math.min(reach, [w, h][n % 2] / 4));
  return sides.includes(true) ? sides : [true, true, true, true];
}

/** The same for a polygon's corners: the nearest, or all of them from inside it. */
export function cornersAt(polygon, point, scale) {
  const gaps = polygon.map(corner => distance(corner, point) * scale), nearest = gaps.indexOf(Math.min(...gaps));
  if (gaps[nearest] <= 1.5 * SLIP) return polygon.map((_, n) => n === nearest);
  return encloses(polygon, point) ? polygon.map(() => true) : null;
}

export function drawingBox(from, done) {
  let box;
  return {
    draws: true,
    move: to => { box = boxOf([...from, ...to]); },
    draw: (pen, place) => drawTargets(pen, place, [{ box, colour: "#fff" }]),
    drop: () => done(box),
  };
}

export function movingSides([x, y, w, h], sides, from, done) {
  return {
    move(to) {
      this.shape = { box: boxOf([x, y, x + w, y + h].map((side, n) => sides[n] ? side + to[n % 2] - from[n % 2] : side)) };
    },
    drop() { done(this.shape.box); },
  };
}

export function movingCorners(polygon, moved, from, done) {
  return {
    move(to, { fine }) {
      polygon = polygon.map((corner, n) => moved[n] ? corner.map((at, axis) => at + (to[axis] - from[axis]) * (fine ? FINE : 1)) : corner);
      from = to;
      this.polygon = polygon;
      this.magnified = moved.filter(Boolean).length === 1 && polygon[moved.indexOf(true)];
    },
    draw: (pen, place) => drawGuide(pen, place, { kind: "plane", points: polygon }),
    drop: () => done(polygon),
  };
}

/** The selected target's own corners, which are drawn as the target is. */
export function movingPlane(...gesture) {
  return { ...movingCorners(...gesture), draw: null, get shape() { return { corners: this.polygon }; } };
}

/** `guide` gives what is drawn for the line's two ends. */
export function drawingLine(from, done, guide = points => ({ kind: "draft", points })) {
  return {
    draws: true,
    move(to) { this.magnified = to; },
    draw(pen, place) { drawGuide(pen, place, guide([from, this.magnified])); },
    drop() { done([from, this.magnified]); },
  };
}
