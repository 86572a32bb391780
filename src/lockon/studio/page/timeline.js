// A lane for each target: its score, its doubtful, lost, absent, out-of-date and changed spans, and its marks.
import { clamp, context, polyline } from "./canvas.js";
import { $, make } from "./dom.js";

const RULER = 18, LANE = 30, THINNEST = 2, NAMED = 12, SCREEN_SHARE = 0.25;
const LOST = "#e0392d", ABSENT = "#566073", DOUBT = "#ffc357", HIDDEN = "#b18cff", CHANGED = "#fff";
const TICKS = [0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];

export function clock(seconds, digits = 2) {
  const whole = Number(seconds.toFixed(digits));
  return `${Math.floor(whole / 60)}:${(whole % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0")}`;
}

export class Timeline {
  #drawn = [];
  #named = "";

  constructor(times, { goTo, select }) {
    Object.assign(this, { times, select });
    const canvas = $("timeline");
    canvas.onpointerdown = canvas.onpointermove = event => {
      if (!(event.buttons & 1)) return;
      const { left, width } = canvas.getBoundingClientRect();
      canvas.setPointerCapture(event.pointerId);
      goTo(Math.floor((event.clientX - left) / width * times.length));
    };
  }

  /** `hidden` are the spans that a blur hides whole. The lanes are drawn only if they have changed. */
  update({ targets, state }, selected, frame, hidden) {
    $("playhead").style.left = `${(frame + 0.5) / this.times.length * 100}%`;
    const inputs = [state, selected, hidden, innerWidth, innerHeight];
    if (inputs.every((input, n) => input === this.#drawn[n])) return;
    this.#drawn = inputs;
    // The selected lane keeps its height, and the others share what is left.
    const room = SCREEN_SHARE * innerHeight - RULER - LANE;
    const shared = clamp(Math.floor(room / Math.max(1, targets.length - 1)), THINNEST, LANE);
    let bottom = RULER;
    const lanes = targets.map(target => {
      const height = target.key === selected ? LANE : shared;
      return { target, height, top: (bottom += height) - height, selected: target.key === selected };
    });
    $("timeline").style.height = `${Math.max(bottom, RULER + LANE)}px`;
    this.#name(lanes);
    this.#draw(lanes, hidden ?? []);
  }

  #name(lanes) {
    const named = JSON.stringify(lanes.map(({ target, ...lane }) => [target.key, target.name, target.colour, lane]));
    if (named === this.#named) return;
    this.#named = named;
    $("lane-names").replaceChildren(...lanes.map(({ target: { key, name, colour }, height, selected }) => {
      const item = make("li", { title: name, ariaCurrent: selected, onclick: () => this.select(key) }, height >= NAMED ? name : "");
      Object.assign(item.style, { height: `${height}px`, lineHeight: `${height}px`, borderColor: colour });
      return item;
    }));
  }

  #draw(lanes, hidden) {
    const { times } = this, { pen, width, height } = context($("timeline")), step = width / times.length;
    const tick = TICKS.find(seconds => times.at(-1) / seconds < width / 70) ?? TICKS.at(-1);
    pen.fillStyle = "#9aa6b6";
    times.forEach((time, n) => {
      if (n && Math.floor(time / tick + 1e-4) === Math.floor(times[n - 1] / tick + 1e-4)) return;
      pen.fillRect(n * step, 4, 1, RULER - 4);
      pen.fillText(clock(time, tick < 1 ? 1 : 0), n * step + 4, 13);
    });
    Object.assign(pen, { fillStyle: "#11151b" }).fillRect(0, RULER, width, height);
    fillSpans(pen, hidden, step, RULER - 4, 4, HIDDEN);
    const hatch = hatching(pen);
    for (const lane of lanes) drawLane(pen, lane, width, hatch);
  }
}

function fillSpans(pen, spans, step, top, tall, fill) {
  pen.fillStyle = fill;
  for (const [first, last] of spans) pen.fillRect(first * step, top, Math.max(1, (last - first + 1) * step), tall);
}

function hatching(pen) {
  const tile = new OffscreenCanvas(8, 8), ink = tile.getContext("2d");
  polyline(ink, [[-4, 4], [4, -4], null, [0, 8], [8, 0], null, [4, 12], [12, 4]], "#11151b", 3);
  return pen.createPattern(tile, "repeat");
}

function drawLane(pen, { target: { rows, marks, spans, colour }, top, height, selected }, width, hatch) {
  const gap = height >= NAMED ? 2 : 0, tall = height - 2 * gap, line = Math.min(3, tall);
  const columns = Math.min(rows.length, Math.floor(width)), step = width / columns, perFrame = width / rows.length;
  if (selected) Object.assign(pen, { fillStyle: "#2f6fed" }).fillRect(0, top, width, height);
  top += gap;
  Object.assign(pen, { fillStyle: "#11151b" }).fillRect(0, top, width, tall);
  for (let column = 0; column < columns; column++) {
    // Where frames share a column, the worst of them shows.
    const shared = rows.slice(Math.floor(column * rows.length / columns), Math.floor((column + 1) * rows.length / columns)).filter(Boolean);
    if (!shared.length) continue;
    const lost = shared.some(row => row.status === "lost"), left = Math.round(column * step);
    const share = lost ? 1 : Math.min(...shared.map(row => row.score));
    Object.assign(pen, { fillStyle: lost ? LOST : `${colour}${gap ? 88 : 44}` }).fillRect(left, top + tall * (1 - share), Math.round((column + 1) * step) - left, tall * share);
  }
  const doubts = spans.doubts.filter(({ lost }) => gap || !lost).map(({ first, last }) => [first, last]);
  fillSpans(pen, doubts, perFrame, top + tall - line, line, DOUBT);
  fillSpans(pen, spans.stale, perFrame, top, tall, hatch);
  fillSpans(pen, spans.absent, perFrame, top, tall, ABSENT);
  if (selected) fillSpans(pen, spans.changed, perFrame, top, line, CHANGED);
  const side = Math.min(8, tall);
  pen.fillStyle = "#fff";
  for (const mark of marks.keys()) pen.fill(new Path2D(`M${(mark + 0.5) * perFrame - side * 0.6} ${top}h${side * 1.2}l${-side * 0.6} ${side}z`));
}
