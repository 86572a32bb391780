// The tools for targets. A gesture changes the selected target or selects another, never both.
import { cornersAt, drawingBox, movingCorners, movingPlane, movingSides, sidesAt } from "./drags.js";
import { holds } from "./geometry.js";
import { drawGuide } from "./shapes.js";

const CORNERS = ["top left", "top right", "bottom right", "bottom left"];

/** The smallest target under a point, so that one inside another can be reached. */
function targetAt(stage, point) {
  const area = ({ box }) => box[2] * box[3];
  return stage.shapes.filter(({ box }) => box && holds(box, point)).sort((a, b) => area(a) - area(b))[0];
}

/** `add` and `mark` ask for a change, `select` takes a key, and `changed` redraws the page. */
export function targetTools(stage, outlines, { add, mark, mend, select, changed }) {
  const selected = () => stage.shapes.find(shape => shape.selected);
  const grip = point => {
    const { box, corners } = selected() ?? {};
    return corners ? cornersAt(corners, point, stage.scale) : box && sidesAt(box, point, stage.scale);
  };
  const edit = {
    click(point, { remove }) {
      if (remove) return;
      const under = targetAt(stage, point), candidate = selected()?.candidates?.find(box => holds(box, point));
      if (under) select(under.key);
      else if (candidate) mark({ box: candidate });
    },
    drag(from) {
      const shape = selected(), moved = grip(from), done = box => mark({ box });
      if (shape?.corners) return moved && movingPlane(shape.corners, moved, from, corners => mark({ corners }));
      return moved ? movingSides(shape.box, moved, from, done) : drawingBox(from, done);
    },
    cursor(point) {
      const moved = grip(point);
      if (!moved) return selected()?.corners ? "grab" : "crosshair";
      if (!moved.includes(false)) return "move";
      return selected().corners ? "crosshair" : `${[1, 3, 0, 2].map(n => moved[n] ? "wnes"[n] : "").join("")}-resize`;
    },
  };
  const create = {
    hint: outlines ? "Click the thing to follow, or drag a box round it." : "Drag a box round the thing to follow.",
    click: (point, { remove }) => remove || add({ points: [point] }),
    drag: from => drawingBox(from, box => add({ box })),
  };
  return {
    edit,
    add: create,
    unselected: {
      hint: "Click a target to select it, or drag a box round a new one.",
      click: edit.click,
      drag: create.drag,
    },
    mend: {
      click: (point, { remove }) => mend({ points: [point], on: !remove }),
      drag: from => drawingBox(from, box => mark({ box })),
    },
    corners: fourCorners(corners => add({ corners }), changed),
    replace: fourCorners(corners => mark({ corners }), changed),
  };
}

/** A plane moves, so its corners are all of one frame. */
function fourCorners(done, changed) {
  let corners = [];
  const put = point => {
    corners.push(point);
    if (corners.length === 4) done(corners.splice(0));
    changed();
  };
  return {
    magnifies: true,
    get hint() { return `Click the plane's ${CORNERS[corners.length]} corner, or drag until the magnifier is on it.`; },
    get drafting() { return corners.length > 0; },
    click: (point, { remove }) => remove || put(point),
    drag: from => movingCorners([from], [true], from, ([point]) => put(point)),
    draw: (pen, place) => drawGuide(pen, place, { kind: "draft", points: corners }),
    back: () => corners.pop(),
    reset: () => { corners = []; },
    leaveFrame() { this.reset(); },
  };
}
