// The selected target's measurements: plots, and the values at the playhead. All come from the server.
import { $, make, sentence } from "./dom.js";
import { plot } from "./plots.js";
import { ask } from "./project.js";

/** A value and its margin, to a tenth of a `pixel`. */
function figure(value, margin, pixel) {
  const digits = Math.min(12, Math.max(0, -Math.floor(Math.log10(pixel / 10))));
  return value.toFixed(digits) + (margin === null ? "" : ` ±${margin.toFixed(digits)}`);
}

export class Motion {
  #columns = null;
  #rowOf = new Map();
  #fetched = "";

  /** `change` sends a change to the server, and `goTo` shows a frame. */
  constructor(changed, change, goTo) {
    Object.assign(this, { changed, goTo });
    const choice = (label, id, setting, options) => make("label", {}, `${label} `, make("select", {
      id, onchange: () => change("measuring", { settings: { [setting]: $(id).value || null } }),
    }, ...Object.entries(options).map(([value, text]) => make("option", { value }, text))));
    $("motion").prepend(make("p", { className: "row" },
      choice("Point", "at", "at", { "": "automatic", centre: "centre", base: "base" }),
      choice("Unit", "unit", "output_unit", { "": "automatic", nm: "nm", um: "µm", mm: "mm", cm: "cm", m: "m", km: "km", in: "in", ft: "ft", yd: "yd" })));
  }

  update({ measuring, calibration, job }, target, frame) {
    this.#fetch(target?.key, measuring.number);
    const columns = this.#columns, row = this.#rowOf.get(frame), unit = columns?.unit ?? "px";
    const points = (across, up) => columns?.frame.map((_, n) => columns[across][n] === null || columns[up][n] === null ? null : [columns[across][n], columns[up][n]]) ?? [];
    const common = { colour: target?.colour, marked: row }, down = !(measuring.y_up ?? calibration.y_up);
    const [along, against] = columns?.timed === false ? ["frame", "frame"] : ["time", "time (s)"];
    $("at").value = calibration.at ?? "";
    $("unit").value = calibration.output_unit ?? "";
    $("unit").disabled = unit === "px";
    plot($("path"), { ...common, title: `Path (${unit})`, points: points("x", "y"), down, square: true });
    plot($("plot-x"), { ...common, title: `x (${unit}) against ${against}`, points: points(along, "x") });
    plot($("plot-y"), { ...common, title: `y (${unit}) against ${against}`, points: points(along, "y"), down });
    plot($("speed"), { ...common, title: `Speed (${unit}/s) against ${against}`, points: points(along, "speed"), fromZero: true });
    $("values").replaceChildren(...this.#values(row, unit).flatMap(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]));
    const waiting = job?.running ? "Measuring follows the tracking." : `Measuring: ${Math.round(100 * measuring.share)}%`;
    const notes = measuring.current ? [measuring.error, ...measuring.notes] : [waiting];
    $("scale-note").textContent = target ? notes.filter(Boolean).map(sentence).join(" ") : "";
    $("motion").ariaBusy = !measuring.current;
  }

  #values(row, unit) {
    const value = name => this.#columns?.[name]?.[row] ?? null;
    const quantity = (name, unit) => {
      if (value(name) === null) return "–";
      return `${figure(value(name), value(`${name}_ci95`), this.#columns.pixel)} ${unit}`;
    };
    const values = [
      ["x", quantity("x", unit)], ["y", quantity("y", unit)], ["speed", quantity("speed", `${unit}/s`)],
      ["distance", quantity("distance", unit)],
    ];
    if (this.#columns?.zone.some(Boolean)) values.push(["zone", value("zone") || "–"]);
    return value("note") ? [...values, ["note", sentence(value("note"))]] : values;
  }

  async #fetch(key, number) {
    const wanted = `${key} ${number}`;
    if (wanted === this.#fetched) return;
    this.#fetched = wanted;
    const columns = key === undefined ? null : await ask(`motion/${key}`).catch(() => null);
    if (wanted !== this.#fetched) return;
    this.#columns = columns;
    this.#rowOf = new Map(columns?.frame.map((frame, row) => [frame, row]));
    this.changed();
  }
}
