// The tools for the scale, the plane, the origin, zones, angles and the lens, and the list of what has been set.
import { $, askIn, complain, make } from "./dom.js";
import { cornersAt, drawingLine, movingCorners } from "./drags.js";
import { distance } from "./geometry.js";
import { SLIP } from "./gestures.js";
import { ask } from "./project.js";
import { drawGuide } from "./shapes.js";

/** Corners of the scene, each clicked on a frame of its own while the camera may move. */
class Draft {
  corners = [];
  #carried = { key: "", points: [] };
  #asking = false;

  constructor(playhead, changed) {
    Object.assign(this, { playhead, changed });
  }

  /** Where they are on the frame that is shown, as far as that is known yet. */
  get shown() {
    const frame = this.playhead.shown, key = JSON.stringify([frame, this.corners]);
    if (key === this.#carried.key) return this.#carried.points;
    if (!this.#asking && this.corners.some(corner => corner.frame !== frame)) this.#fetch(key);
    return this.corners.map(corner => corner.frame === frame ? corner.point : null);
  }

  async carried() {
    const frame = this.playhead.shown;
    return { frame, points: await ask("carry", { frame, corners: this.corners }) };
  }

  async #fetch(key) {
    this.#asking = true;
    const { points = [] } = await this.carried().catch(complain) ?? {};
    this.#carried = { key, points };
    this.#asking = false;
    this.changed();
  }
}

export class Calibration {
  #listed = null;
  #zoneCount = 0;
  #names = [];
  #angles = [];

  /** `send` asks for a change and throws if it is refused; `change` shows the refusal itself. */
  constructor(stage, playhead, { send, change, use, goTo, changed }) {
    Object.assign(this, { stage, playhead, send, change, use, goTo, changed });
    $("y-up").onchange = () => change("y_up", { on: $("y-up").checked });
    $("fixed-camera").onchange = () => change("fixed_camera", { on: $("fixed-camera").checked });
    $("angle").onclick = () => this.#askForAngle();
    for (const [id, setting] of [["at", "at"], ["unit", "output_unit"]]) {
      $(id).onchange = () => change("measuring", { settings: { [setting]: $(id).value || null } });
    }
    $("readout").onchange = () => change("measuring", { settings: { readout: $("readout").value ? $("readout").valueAsNumber / 1000 : null } });
    const setOrigin = async points => await change("origin", { points }) && use(null);
    const setLine = async points => await askIn($("length"), () => send("line", { points, lengths: [$("metres").value] })) && use(null);
    const axes = points => ({ kind: "origin", points, up: $("y-up").checked });
    this.tools = {
      measure: { hint: "Drag a line along something whose length you know.", drag: from => drawingLine(from, setLine) },
      origin: {
        hint: "Click where x and y are zero, or drag from there along the x axis.",
        click: point => setOrigin([point]),
        drag: from => drawingLine(from, setOrigin, axes),
      },
      plane: this.#cornerTool("Click the four corners of a rectangle of known size, going round from the top left.", [4, 4], draft =>
        askIn($("rectangle"), async () => send("plane", { ...await draft.carried(), lengths: [$("plane-width").value, $("plane-height").value] }))),
      zone: this.#cornerTool("Click the zone's corners, then its first corner again, or press Enter.", [3, Infinity], draft => {
        $("zone-name").value = "";
        return askIn($("naming"), async () => send("zone", { ...await draft.carried(), name: $("zone-name").value }));
      }),
      straight: this.#cornerTool("Click three or more points along something straight, far from the picture's centre. Then press Enter.", [3, Infinity], draft =>
        change("straight", { points: draft.corners.map(({ point }) => point) })),
    };
    // It is in the picture that a lens bends a line, so its points are all of one frame.
    this.tools.straight.leaveFrame = this.tools.straight.reset;
  }

  #askForAngle() {
    const fields = ["angle-from", "angle-at", "angle-to"].map($), names = this.#names;
    fields.forEach((field, n) => field.replaceChildren(
      ...n === 2 ? [make("option", { value: "" }, "the x axis")] : [],
      ...names.map((name, place) => make("option", { value: name, selected: place === n }, name))));
    askIn($("angling"), () => this.send("measuring", { settings: { angles: [...this.#angles, fields.map(({ value }) => value).filter(Boolean)] } }));
  }

  /** `submit` says whether the corners were taken. If they were not, they can still be changed. */
  #cornerTool(hint, [fewest, most], submit) {
    const { stage, playhead, use, changed } = this, draft = new Draft(playhead, changed);
    let submitting = false;
    return {
      get hint() { return draft.corners.length ? `${hint} Backspace takes a corner back.` : hint; },
      drafting: true,
      click(point, { remove }) {
        if (remove) return;
        const { shown, corners } = draft, near = corner => corner && distance(corner, point) * stage.scale <= SLIP;
        const closing = near(shown.at(-1)) || near(shown[0]);
        if (!closing && corners.length < most) corners.push({ point, frame: playhead.shown });
        changed();
        if (closing || corners.length === most) this.finish();
      },
      async finish() {
        if (submitting || draft.corners.length < fewest) return;
        submitting = true;
        if (await submit(draft)) use(null);
        submitting = false;
      },
      draw: (pen, place) => drawGuide(pen, place, { kind: "draft", points: draft.shown.filter(Boolean) }),
      back: () => draft.corners.pop(),
      reset: () => { draft.corners = []; },
    };
  }

  #move(key, frame) {
    const { stage, change } = this, guide = () => stage.guides.find(guide => guide.kind === "zone" && guide.key === key);
    const grip = point => guide() && cornersAt(guide().points, point, stage.scale);
    if (!guide() && frame !== null) this.goTo(frame);
    this.use({
      movesZone: true,
      hint: "Drag a corner of the zone, or the whole of it. Press Esc when it is in place.",
      cursor: point => grip(point) ? "move" : "grab",
      drag: from => grip(from) && movingCorners(guide().points, grip(from), from, points => change("move_zone", { key, points })),
    });
  }

  #zoneParts({ name, frame }, key) {
    const field = make("input", { type: "text", defaultValue: name, maxLength: 80, size: 10, ariaLabel: "Zone" });
    field.onchange = async () => {
      if (!await this.change("rename_zone", { key, name: field.value })) field.value = name;
    };
    return ["Zone:", field, make("button", { ariaLabel: `Move ${name}`, onclick: () => this.#move(key, frame) }, "Move")];
  }

  update({ calibration, measuring }, targets) {
    const { line, plane, origin, zones, angles, straights, readout } = calibration;
    this.#names = targets.map(({ name }) => name);
    this.#angles = angles;
    $("angle").disabled = targets.length < 2;
    $("at").value = calibration.at ?? "";
    $("unit").value = calibration.output_unit ?? "";
    if (document.activeElement !== $("readout")) $("readout").value = readout === null ? "" : Number((1000 * readout).toPrecision(9));
    $("y-up").checked = measuring.y_up ?? calibration.y_up;
    $("fixed-camera").checked = calibration.fixed_camera;
    const listing = JSON.stringify([line, plane, origin, zones, angles, straights]);
    if (listing === this.#listed) return;
    this.#listed = listing;
    // Zones are known by their places in the list, which have then changed.
    if (this.stage.tool?.movesZone && zones.length !== this.#zoneCount) this.use(null);
    this.#zoneCount = zones.length;
    const entries = [
      line && [`Scale: ${measuring.scale}`, "unscale"],
      plane && ["Plane", "unscale"],
      origin && [origin.towards ? `Origin, x axis ${bearing(origin)}` : "Origin", "unorigin"],
      ...zones.map((zone, key) => [`Zone: ${zone.name}`, "unzone", { key }, this.#zoneParts(zone, key)]),
      ...angles.map((names, n) => [`Angle: ${names.join(", ")}`, "measuring", { settings: { angles: angles.toSpliced(n, 1) } }]),
      ...straights.map((_, n) => [`Straight line ${n + 1}`, "measuring", { settings: { straights: straights.toSpliced(n, 1) } }]),
    ];
    $("calibration").replaceChildren(...entries.filter(Boolean).map(([label, action, details, parts = [label]]) =>
      make("li", {}, ...parts, make("button", { ariaLabel: `Remove ${label}`, onclick: () => this.change(action, details) }, "×"))));
  }
}

function bearing({ point, towards }) {
  const degrees = Math.atan2(towards[1] - point[1], towards[0] - point[0]) * 180 / Math.PI;
  return `turned ${Math.abs(degrees).toFixed(1)}° ${degrees < 0 ? "anticlockwise" : "clockwise"}`;
}
