// The artwork for an insert: choosing it, and showing it on corners while they are dragged.
import { $, complain, loadOutlines } from "./dom.js";
import { ask } from "./project.js";

export class Inserts {
  #sending = false;
  #asking = false;
  /** The latest answer for corners that were dragged, and the overlay that it stands in for. */
  #dragged = {};

  constructor(project, playhead, stage, changed) {
    Object.assign(this, { project, playhead, stage, changed });
    $("artwork").onclick = () => $("artwork-file").click();
    $("artwork-file").onchange = ({ target }) => target.files.length && this.#send(target.files[0]);
    stage.layer = corners => this.#layer(corners);
  }

  async #send(file) {
    this.#sending = true;
    this.changed();
    await ask(`artwork?name=${encodeURIComponent(file.name)}`, file).then(() => this.project.refresh()).catch(complain);
    this.#sending = false;
    $("artwork-file").value = "";
    this.playhead.reload();
  }

  update(target) {
    const { artwork } = this.project.state, shown = artwork && target && !$("artwork").closest("[hidden]");
    $("artwork").disabled = this.#sending;
    $("artwork-name").textContent = this.#sending ? "Copying…" : artwork ?? "";
    const query = shown ? `insert=${target.key}` : "";
    if (query === this.playhead.insert) return;
    this.playhead.insert = query;
    this.playhead.reload();
  }

  #layer(corners) {
    const { insert, overlay, standIn } = this.playhead;
    if (!insert || standIn) return null;
    if (corners && !this.#asking && corners !== this.#dragged.corners) this.#follow(corners, overlay);
    return this.#dragged.overlay === overlay && corners ? this.#dragged.insert : overlay.insert;
  }

  async #follow(corners, overlay) {
    const { shown, insert: query } = this.playhead;
    this.#asking = true;
    const { insert } = await ask(`overlay/${shown}?${query}${corners.flat().map(at => `&corners=${at}`).join("")}`).catch(() => ({}));
    if (insert) await loadOutlines([insert]);
    this.#dragged = { corners, overlay, insert };
    this.#asking = false;
    this.stage.draw();
  }
}
