// The list of targets. Its rows are kept between updates, so that typing in one is never cut off.
import { clamp } from "./canvas.js";
import { $, make } from "./dom.js";

export class TargetList {
  #rows = new Map();

  constructor(models, { change, select }) {
    Object.assign(this, { models, change, select });
  }

  update(targets, selected) {
    for (const [key, { item }] of this.#rows) {
      if (targets.some(target => target.key === key)) continue;
      this.#rows.delete(key);
      item.remove();
    }
    targets.forEach((target, place) => {
      const row = this.#rows.get(target.key) ?? this.#add(target.key, place);
      const choices = [...row.model.options].map(option => option.value);
      if (!choices.includes(target.model)) row.model.append(modelOption(target.model));
      row.name.defaultValue = target.name;
      for (const field of ["name", "colour", "model"]) {
        if (!row.saving && document.activeElement !== row[field]) row[field].value = target[field];
      }
      const isSelected = target.key === selected, list = $("targets");
      if (isSelected && row.item.ariaCurrent !== "true") list.scrollTop = clamp(list.scrollTop, row.item.offsetTop + row.item.offsetHeight - list.clientHeight, row.item.offsetTop);
      row.item.ariaCurrent = row.chosen.checked = isSelected;
      row.model.hidden = target.isPlane;
    });
  }

  #add(key, place) {
    const save = async (action, details, field) => {
      row.saving++;
      const taken = await this.change(action, { key, ...details });
      row.saving--;
      if (!taken) field.blur();
      this.select(null);
    };
    const chosen = make("input", { type: "radio", name: "target", ariaLabel: "Select", title: "Select this target", onchange: () => this.select(key) });
    const colour = make("input", { type: "color", ariaLabel: "Colour", onchange: () => save("describe", { colour: colour.value }, colour) });
    const name = make("input", { type: "text", maxLength: 80, ariaLabel: "Name", onchange: () => save("describe", { name: name.value }, name) });
    const model = make("select", { ariaLabel: "Model", title: "The model that follows it", onchange: () => save("model", { name: model.value }, model) }, ...this.models.map(modelOption));
    const remove = make("button", { ariaLabel: "Delete", title: "Delete this target", onclick: () => this.change("delete", { key }) }, "×");
    const item = make("li", { onpointerdown: ({ target }) => target === remove || this.select(key) }, chosen, colour, name, model, remove);
    const row = { item, chosen, colour, name, model, saving: 0 };
    this.#rows.set(key, row);
    $("targets").insertBefore(item, $("targets").children[place] ?? null);
    return row;
  }
}

const modelOption = model => make("option", { value: model }, model.split(/[\\/]/).at(-1));
