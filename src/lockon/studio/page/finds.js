// Finding targets by an example or from detections, and the sheet on which they are sorted out.
import { $, complain, counted, make, sentence } from "./dom.js";
import { ask } from "./project.js";

export class Finds {
  /** While finds are previewed: the example's key and frame, and what is like it there. */
  #example = null;
  #error = null;

  constructor(project, playhead, { send, change, changed }) {
    Object.assign(this, { project, playhead, send, changed });
    $("strictness").oninput = changed;
    $("find-leave").onclick = () => this.#show(null);
    $("find-cancel").onclick = () => change("cancel_finding");
    $("find-all").onclick = async () => {
      const { key, frame } = this.#example;
      if (await change("find", { key, frame, strictness: $("strictness").valueAsNumber })) this.#show(null);
    };
    $("detections").onclick = () => $("detections-file").click();
    $("detections-file").onchange = ({ target }) => target.files.length && this.#load(target.files[0]);
    $("sort").onclick = () => {
      $("sheet-frame").value = playhead.shown;
      this.#fillSheet();
      $("sheet").showModal();
    };
    for (const action of ["drop", "join", "split", "swap"]) $(action).onclick = () => this.#edit(action);
    $("sheet-list").onchange = () => this.#enable();
  }

  #show(example) {
    this.#example = example;
    this.changed();
  }

  async #preview(key, frame) {
    const finds = await ask(`like/${key}?frame=${frame}`).catch(complain);
    if (finds) this.#show({ key, frame, finds });
  }

  async #load(file) {
    await ask(`detections?name=${encodeURIComponent(file.name)}`, file).then(() => this.project.refresh()).catch(complain);
    $("detections-file").value = "";
  }

  /** The finds that pass the slider, as shapes for the stage. */
  get shapes() {
    const { frame, finds } = this.#example ?? {};
    if (frame !== this.playhead.shown) return [];
    return finds.filter(({ margin }) => margin >= $("strictness").valueAsNumber).map(({ box }) => ({ colour: "#fff", candidates: [box] }));
  }

  update(target) {
    const { finding } = this.project.state, { shown } = this.playhead, running = Boolean(finding?.running);
    if (this.#example && (this.#example.frame !== shown || this.#example.key !== target?.key)) this.#example = null;
    $("like").disabled = running || !target?.row(shown)?.box;
    $("like").onclick = () => this.#preview(target.key, shown);
    $("detections").disabled = running;
    $("sort").disabled = !this.project.targets.length;
    $("previewing").hidden = !this.#example;
    $("find-all").textContent = `Track ${counted(this.shapes.length, "find")}`;
    $("finding").hidden = !running;
    $("find-progress").value = finding?.share ?? 0;
    if (finding?.error && finding.error !== this.#error) complain({ message: finding.error });
    this.#error = finding?.error;
  }

  get #chosen() {
    return [...$("sheet-list").querySelectorAll(":checked")].map(box => Number(box.value));
  }

  #enable() {
    const { length } = this.#chosen;
    for (const [id, can] of Object.entries({ drop: length, join: length === 2, split: length === 1, swap: length === 2 })) $(id).disabled = !can;
  }

  #fillSheet() {
    $("sheet-problem").textContent = "";
    $("sheet-list").replaceChildren(...this.project.targets.map(target => {
      const seen = (_, frame) => target.row(frame)?.box, [first, last] = [target.rows.findIndex(seen), target.rows.findLastIndex(seen)];
      const strip = make("img", { loading: "lazy", width: 256, height: 64, alt: "", src: `api/thumbnails/${target.key}?revision=${this.project.state.revision}` });
      return make("label", {}, strip, make("input", { type: "checkbox", value: target.key }), `${target.name}, frames ${first}–${last}`);
    }));
    this.#enable();
  }

  async #edit(action) {
    await this.send(action, { keys: this.#chosen, frame: $("sheet-frame").valueAsNumber || 0 }).then(() => this.#fillSheet(), ({ message }) => {
      $("sheet-problem").textContent = sentence(message);
    });
  }
}
