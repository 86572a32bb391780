// `lockon track --show`: the newest frame with its boxes, and nothing to edit.
import { $, loadImage, loadOutlines, sentence, sleep } from "./dom.js";
import { pairs } from "./geometry.js";
import { ask } from "./project.js";
import { Stage } from "./stage.js";
import { clock } from "./timeline.js";

const TRAIL = 45;

export async function preview({ size }) {
  document.body.classList.add("preview");
  const stage = new Stage($("stage"), size), trails = new Map();
  let shown = -1, lost = "";
  for (;;) {
    const { newest, status, ending } = await ask(`news?after=${shown}`).catch(() => ({ ending: "The connection to lockon is gone: see its terminal." }));
    if (newest) {
      stage.image = await loadImage(`data:image/jpeg;base64,${newest.jpeg}`);
      await loadOutlines(newest.outlines);
      stage.shapes = newest.rows.map(({ id, x, y, w, h, score, corners }) => {
        trails.set(id, [...(trails.get(id) ?? []).slice(-TRAIL), w ? [x + w / 2, y + h / 2] : null]);
        return { label: `${id}  ${score.toFixed(2)}`, colour: newest.colours[id], box: w && [x, y, w, h], corners: corners && pairs(corners), outline: newest.outlines[id], trail: trails.get(id) };
      });
      stage.draw();
      stage.canvas.dataset.frame = shown = newest.frame;
      $("clock").textContent = `frame ${shown}, ${clock(newest.time)}`;
      lost = newest.rows.filter(row => !row.w).map(row => `${row.id} is lost${row.reason ? ` (${row.reason})` : ""}`).join(", ");
    }
    $("hint").textContent = ending ?? (status ? sentence(status) : lost);
    if (ending) return;
    await sleep(15);
  }
}
