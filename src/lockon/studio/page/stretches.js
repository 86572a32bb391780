// A sentence that lists stretches of frames, each of which leads to its first frame.
import { counted, make } from "./dom.js";

/** `words` turns "4 frames" into the sentence's beginning. */
export function listStretches(element, stretches, words, goTo) {
  const listed = JSON.stringify([stretches, words("")]);
  if (element.dataset.listed === listed) return;
  element.dataset.listed = listed;
  const count = stretches.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const links = stretches.flatMap(([first, last], n) => [
    make("button", { className: "link", onclick: () => goTo(first) }, first === last ? first : `${first}–${last}`),
    n + 1 < stretches.length ? ", " : ".",
  ]);
  element.replaceChildren(...count ? [`${words(counted(count, "frame"))}: `, ...links] : []);
}
