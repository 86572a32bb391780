// The selected target's measurements: its answer, plots, sums, and the values at the playhead.
// All come from the server.
import { $, make, sentence } from "./dom.js";
import { SLIP } from "./gestures.js";
import { plot } from "./plots.js";
import { ask } from "./project.js";

/** `{}` stands for the unit of length. */
const UNITS = { x: "{}", y: "{}", speed: "{}/s", distance: "{}", angle: "°", angle_rate: "°/s", rotation: "°", spin: "°/s" };
const PLOTTED = ["angle", "x", "y", "speed", "rotation"];

/** A value and its margin, to a tenth of a `step`. */
function figure(value, margin, step) {
  const digits = Math.min(12, Math.max(0, -Math.floor(Math.log10(step / 10))));
  return value.toFixed(digits) + (margin === null ? "" : ` ±${margin.toFixed(digits)}`);
}

const definitions = pairs => pairs.flatMap(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]);
const tableRow = (cells, tag) => make("tr", {}, ...cells.map(cell => make(tag, {}, cell)));
const table = ({ title, header, rows }) =>
  make("table", {}, make("caption", {}, title), tableRow(header, "th"), ...rows.map(row => tableRow(row, "td")));

export class Motion {
  #view = null;
  #rowOf = new Map();
  #fetched = "";
  #fetching = false;
  /** By quantity: its canvas, and the function from a pixel of it to a time. */
  #plots = {};
  /** The frames that a drag over a plot has covered so far. */
  #dragged = null;

  /** `change` sends a change to the server, `goTo` shows a frame, and `changed` redraws the page. */
  constructor({ change, goTo, changed }) {
    Object.assign(this, { goTo, changed, set: settings => change("measuring", { settings }) });
    for (const name of PLOTTED) {
      const canvas = make("canvas", { id: `plot-${name}`, className: "plot", onpointerdown: event => this.#press(name, event) });
      this.#plots[name] = { canvas };
      $("plots").append(canvas);
    }
    $("curve").onchange = () => this.set({ curve: $("curve").value || null });
    $("propose").onclick = () => this.set({ curve: null, stretch: null });
    $("fit-from").onchange = $("fit-to").onchange = () => {
      const { frame } = this.#view.columns, typed = (id, otherwise) => $(id).value ? Math.round($(id).valueAsNumber) : otherwise;
      this.set({ stretch: [typed("fit-from", frame[0]), typed("fit-to", frame.at(-1))] });
    };
  }

  update({ measuring, calibration, job }, target, frame) {
    this.#fetch(target?.key, measuring.number);
    const view = this.#view, row = this.#rowOf.get(frame), stretch = this.#dragged ?? calibration.stretch ?? view?.answer.frames;
    this.#draw({ colour: target?.colour, marked: row }, stretch, !(measuring.y_up ?? calibration.y_up));
    $("fitting").hidden = !view;
    $("curve").value = calibration.curve ?? "";
    $("propose").disabled = !calibration.stretch && !calibration.curve;
    ["fit-from", "fit-to"].forEach((id, end) => {
      if (document.activeElement !== $(id)) $(id).value = stretch?.[end] ?? "";
    });
    $("unit").disabled = (view?.unit ?? "px") === "px" && !calibration.output_unit;
    $("values").replaceChildren(...definitions(view ? this.#values(row) : []));
    const waiting = job?.running ? "Measuring follows the tracking." : `Measuring: ${Math.round(100 * measuring.share)}%`;
    const notes = measuring.current ? [measuring.error, ...measuring.notes] : [waiting];
    $("scale-note").textContent = target ? notes.filter(Boolean).map(sentence).join(" ") : "";
    $("motion").ariaBusy = !measuring.current || this.#fetching;
  }

  get #along() {
    return this.#view?.timed === false ? "frame" : "time";
  }

  #unit(name) {
    return UNITS[name].replace("{}", this.#view?.unit ?? "px");
  }

  #draw(style, stretch, down) {
    const columns = this.#view?.columns ?? {}, along = this.#along;
    const points = (across, up) => columns[up]?.map((value, n) => value === null || columns[across][n] === null ? null : [columns[across][n], value]) ?? [];
    const band = columns.frame && stretch?.map(frame => columns[along][nearest(columns.frame, frame)]);
    plot($("path"), { ...style, title: `Path (${this.#unit("x")})`, points: points("x", "y"), down, square: true });
    for (const [name, each] of Object.entries(this.#plots)) {
      each.canvas.hidden = !columns[name];
      each.valueAt = plot(each.canvas, {
        ...style, band, points: points(along, name), curve: points(along, `${name}_fit`), down: down && name === "y", fromZero: name === "speed",
        title: `${name} (${this.#unit(name)}) against ${along === "time" ? "time (s)" : along}`,
      });
    }
  }

  #press(name, { button, pointerId, offsetX: start }) {
    const { canvas, valueAt } = this.#plots[name];
    if (button !== 0 || !valueAt) return;
    const { columns } = this.#view, along = this.#along, frameAt = x => columns.frame[nearest(columns[along], valueAt(x))];
    canvas.setPointerCapture(pointerId);
    canvas.onpointermove = ({ offsetX }) => {
      if (this.#dragged || Math.abs(offsetX - start) > SLIP) this.#dragged = [start, offsetX].map(frameAt).sort((a, b) => a - b);
      this.changed();
    };
    canvas.onpointerup = canvas.onpointercancel = async ({ type }) => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      const stretch = this.#dragged;
      if (type === "pointerup" && !stretch) this.goTo(frameAt(start));
      else if (type === "pointerup" && stretch[0] < stretch[1]) await this.set({ stretch });
      this.#dragged = null;
      this.changed();
    };
  }

  #values(row) {
    const { columns, pixel } = this.#view, value = name => columns[name]?.[row] ?? null;
    const values = Object.keys(UNITS).filter(name => columns[name]).map(name => {
      const text = value(name) === null ? "–" : `${figure(value(name), value(`${name}_ci95`), UNITS[name][0] === "°" ? 1 : pixel)} ${this.#unit(name)}`;
      return [name.replace("_", " "), text.replace(" °", "°")];
    });
    if (columns.zone.some(Boolean)) values.push(["zone", value("zone") || "–"]);
    return value("note") ? [...values, ["note", sentence(value("note"))]] : values;
  }

  async #fetch(key, number) {
    const wanted = `${key} ${number}`;
    if (wanted === this.#fetched) return;
    this.#fetched = wanted;
    this.#fetching = true;
    const view = key === undefined ? null : await ask(`motion/${key}`).catch(() => null);
    if (wanted !== this.#fetched) return;
    this.#fetching = false;
    this.#view = view;
    this.#rowOf = new Map(view?.columns.frame.map((frame, row) => [frame, row]));
    $("answer").replaceChildren(...definitions(view?.answer.values ?? []));
    $("basis").textContent = view?.answer.basis ?? "";
    $("tables").replaceChildren(...view?.tables.map(table) ?? []);
    if (key !== undefined) this.changed();
  }
}

/** The place of the nearest of some rising values. */
function nearest(values, value) {
  const after = values.findIndex(other => other >= value);
  if (after <= 0) return after ? values.length - 1 : 0;
  return value - values[after - 1] < values[after] - value ? after - 1 : after;
}
