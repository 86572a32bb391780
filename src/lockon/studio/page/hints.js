// What the page says under the picture. It names only controls that can be used.
import { counted } from "./dom.js";
import { within } from "./project.js";

const REASONS = {
  hidden: "something seems to hide it",
  left: "it seems to have left the picture",
  cut: "the video cuts to another scene",
  ambiguous: "several things look like it",
  crossing: "it is crossing another",
  filled: "its box is filled in from the frames around",
};

/** In which directions a press of Track would find something to do. */
export function trackable({ spans, out_of_date }, frame) {
  const all = Object.values(spans).map(({ untracked }) => untracked);
  return {
    forward: out_of_date > 0 || all.some(([last]) => frame <= last),
    backward: out_of_date > 0 || all.some(([, first]) => frame >= first),
  };
}

export function targetHint(state, target, frame, mending) {
  const { job, out_of_date } = state, row = target.row(frame), { name } = target, busy = job?.running;
  const next = !busy && !target.spans.tracked && frame <= target.spans.untracked[0];
  const why = row?.reason ? `: ${REASONS[row.reason]}` : "", draw = target.isPlane ? "Click its corners" : "Draw its box";
  if (mending) return `Click to add to the outline, and right-click to take from it.${next ? " Then press Track forward." : ""}`;
  if (within(target.spans.stale, frame)) return busy ? "" : `This box is from before an edit. Press Update to track ${counted(out_of_date, "frame")} again.`;
  if (row?.status === "lost") return `${name} is lost here${why}. ${draw}, ${row.candidates.length ? "click a dashed one, " : ""}or mark it absent.`;
  if (row?.status === "absent") return `${name} is marked absent. ${draw} where it comes back.`;
  if (busy) return "";
  if (row?.candidates.length) return `${name} may be in a dashed box instead${why}. If it is, click that box.`;
  if (why) return `${name} is tracked${why}.`;
  if (next && frame >= Math.min(...target.marks.keys())) return `${target.isPlane ? "Drag any corner that is not exact. Then" : "Now"} press Track forward.`;
  return !target.spans.tracked && trackable(state, frame).backward ? "Now press Track back." : "";
}
