// The page's copy of the project, and the requests that keep it in step with the server.
import { pairs } from "./geometry.js";

const STATUSES = { g: "given", t: "tracked", l: "lost" };
const ABSENT = { status: "absent", candidates: [] };

export async function ask(path, body) {
  const options = body && { method: "POST", ...body instanceof Blob ? { body } : { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) } };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The studio has stopped. Your work is saved: start it again to go on.");
  });
  const answer = await response.json().catch(() => ({ error: "The studio failed: see its terminal." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export const within = (spans, frame) => spans.some(([first, last]) => first <= frame && frame <= last);

/** A track's columns as pairs of a frame and its row. */
export function unpack({ frames, boxes, scores, statuses, candidates = {}, reasons = {}, corners = {} }) {
  return frames.map((frame, n) => {
    const status = STATUSES[statuses[n]], place = status === "lost" ? {} : { box: boxes[n], corners: corners[n] && pairs(corners[n]) };
    return [frame, { status, ...place, score: scores[n], candidates: candidates[n] ?? [], reason: reasons[n] }];
  });
}

class Target {
  /** The stretches of frames that are `absent`, `stale`, `changed` and in doubt, and what is untracked. */
  spans = null;

  constructor({ key, name, colour, model, marks, prompts, is_plane, rows }, length) {
    Object.assign(this, { key, name, colour, model, prompts, isPlane: is_plane });
    /** The clicks of each marked frame. */
    this.marks = new Map(Object.entries(marks).map(([frame, clicks]) => [Number(frame), clicks]));
    this.rows = new Array(length).fill(null);
    this.put(rows);
  }

  put(packed) {
    for (const [frame, row] of unpack(packed)) this.rows[frame] = row;
  }

  row(frame) {
    return within(this.spans.absent, frame) ? ABSENT : this.rows[frame];
  }

  centre(frame) {
    const box = this.row(frame)?.box;
    return box ? [box[0] + box[2] / 2, box[1] + box[3] / 2] : null;
  }
}

export class Project {
  targets = [];
  state = { revision: "", seen: 0 };
  #queue = Promise.resolve();

  /** `changed` is called with the state as it was before. */
  constructor(length, changed) {
    Object.assign(this, { length, changed });
  }

  /** One request at a time, so that an old answer never replaces a newer one. */
  #inTurn(request) {
    const answered = this.#queue.then(request).then(state => this.#take(state));
    this.#queue = answered.catch(() => {});
    return answered;
  }

  #take({ targets, news, ...state }) {
    const before = this.state, changed = JSON.stringify(before) !== JSON.stringify(state);
    if (changed) this.state = state;
    if (targets) this.targets = targets.map(target => new Target(target, this.length));
    for (const [key, rows] of Object.entries(news ?? {})) this.target(Number(key)).put(rows);
    for (const target of this.targets) target.spans = state.spans[target.key];
    if (changed) this.changed(before);
  }

  target(key) {
    return this.targets.find(target => target.key === key);
  }

  refresh() {
    return this.#inTurn(() => ask(`state?revision=${this.state.revision}&seen=${this.state.seen}`));
  }

  change(action, details) {
    return this.#inTurn(() => ask("change", { action, revision: this.state.revision, ...details }));
  }
}
