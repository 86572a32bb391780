// Exports: their options, their preview, their progress, and the link to the latest.
import { $, counted, make, sentence } from "./dom.js";
import { ask } from "./project.js";
import { listStretches } from "./stretches.js";

export class Downloads {
  /** The stretches of the blur that deserve a look, while it is previewed or chosen. */
  review = null;
  /** The number of the export that this tab asked for, and has not yet saved. */
  #awaited = null;
  #reviewed = "";
  /** The selected target. */
  #target = null;

  constructor(project, playhead, { change, goTo, changed }) {
    Object.assign(this, { project, playhead, change, goTo, changed });
    $("format").onchange = () => {
      $("blur").checked = $("format").value === "blur";
      this.#preview();
      $("exports").scrollIntoView({ block: "nearest" });
    };
    $("blur").onchange = $("style").onchange = $("spare").onchange = () => this.#preview();
    $("gone").onclick = () => change("gone");
    $("export-cancel").onclick = () => change("cancel_export");
  }

  async start(selected) {
    const format = $("format").value, chosen = $("format").selectedOptions[0];
    const fields = [...document.querySelectorAll(`[data-for~=${format}] [name]`)];
    const options = Object.fromEntries(fields.map(({ name, value }) => [name, value.trim() || null]));
    // Most formats are of all targets: a blur that left the others in view would be a leak.
    if (!await this.change("export", { format, key: "selected" in chosen.dataset ? selected : 0, spare: this.#spared, ...options })) return;
    this.#awaited = this.project.state.export.number;
    this.update(this.#target);
    $("exports").scrollIntoView({ block: "nearest" });
  }

  /** The key of the target that a blur leaves in view, or 0. */
  get #spared() {
    return $("spare").checked && this.#target?.key || 0;
  }

  get #query() {
    return $("blur").checked ? `blur=true&style=${$("style").value}${this.#spared ? `&spare=${this.#spared}` : ""}` : "";
  }

  #preview() {
    this.playhead.preview = this.#query;
    this.playhead.reload();
    this.changed();
  }

  async #fetchReview() {
    const { revision, job } = this.project.state;
    const wanted = ($("blur").checked || $("format").value === "blur") && `${revision} ${job?.running} ${this.#spared}`;
    if (wanted === this.#reviewed) return;
    this.#reviewed = wanted;
    const review = wanted ? await ask(this.#spared ? `review?spare=${this.#spared}` : "review").catch(() => null) : null;
    if (wanted !== this.#reviewed) return;
    this.review = review;
    this.changed();
  }

  #showReview() {
    const { hidden_whole = [], doubtful = [] } = this.review ?? {}, { left } = this.project.state;
    listStretches($("blur-note"), hidden_whole, frames => `${frames} hidden whole`, this.goTo);
    listStretches($("doubt-note"), doubtful, frames => `${frames} shown, though a box is in doubt`, this.goTo);
    $("blur-clear").hidden = !this.review || hidden_whole.length + doubtful.length > 0;
    $("gone").hidden = !left;
    $("gone").textContent = `Agree that the ${left === 1 ? "target that left is" : `${left} targets that left are`} gone`;
  }

  update(target) {
    const spared = this.#spared;
    this.#target = target;
    if (spared !== this.#spared) {
      this.playhead.preview = this.#query;
      this.playhead.reload();
    }
    const { number, job, file } = this.project.state.export, format = $("format").value;
    for (const row of document.querySelectorAll("[data-for]")) {
      const formats = row.dataset.for.split(" ");
      row.hidden = !formats.includes(format) && !(formats.includes("blur") && $("blur").checked);
    }
    this.#fetchReview();
    this.#showReview();
    $("exporting").hidden = !job?.running;
    $("export-progress").value = job?.share ?? 0;
    $("download").hidden = !file;
    if (file && $("download").download !== file.name) Object.assign($("download"), { textContent: file.name, download: file.name });
    const warnings = [];
    if (job?.error) warnings.push(`The export failed: ${job.error}`);
    else if (job?.cancelled && file?.number !== number) warnings.push("The export was cancelled");
    if (file && !file.current) warnings.push("This file is from before your latest changes, and does not match the page. Export it again");
    if (file?.out_of_date) warnings.push(`it has ${counted(file.out_of_date, "row")} that had not been tracked again`);
    $("export-warning").textContent = warnings.map(sentence).join(" ");
    $("export-note").textContent = file?.notes.map(sentence).join(" ") ?? "";
    if (this.#awaited !== number || job.running) return;
    this.#awaited = null;
    if (file?.number === number && file.current) make("a", { href: "api/download", download: file.name }).click();
  }
}
