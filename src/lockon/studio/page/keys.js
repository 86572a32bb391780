// The keyboard's shortcuts, and the habits of the page's controls.
import { $, make } from "./dom.js";

const TYPING = "input:not([type=radio], [type=checkbox], [type=color]), select, dialog";
const PRESSABLE = "button, a, summary, input";
const REPEATING = /^(arrow|ctrl |[-+=])/;

/** Each shortcut is the key as it is listed, what it does, and its actions by `event.key`.
 * While `inGesture`, only Escape acts. */
export function bindKeys(inGesture, shortcuts) {
  const actions = Object.assign({}, ...shortcuts.map(([, , actions]) => actions));
  $("keys").append(...shortcuts.flatMap(([key, what]) => [make("dt", {}, key), make("dd", {}, what)]));
  addEventListener("keydown", event => {
    const key = (event.ctrlKey || event.metaKey ? "ctrl " : "") + event.key?.toLowerCase();
    if (!actions[key] || event.altKey || event.target.closest(TYPING)) return;
    if ((key === " " || key === "enter") && event.target.closest(PRESSABLE)) return;
    event.preventDefault();
    if (inGesture() && key !== "escape") return;
    if (!event.repeat || REPEATING.test(key)) actions[key](event);
  });
}

export function tameControls() {
  // The second click of a double click may land on whatever has taken the first one's place.
  addEventListener("click", event => {
    if (event.detail < 2 || !event.target.closest("button:not([data-repeats])")) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
  addEventListener("keydown", ({ key, target }) => {
    if (!target.matches("[type=text], [type=number]") || target.closest("dialog")) return;
    if (key === "Escape" && target.type === "text") target.value = target.defaultValue;
    if (key === "Enter" || key === "Escape") target.blur();
  });
  // A control that was used with the mouse hands the keyboard back to the shortcuts.
  let byMouse = false;
  addEventListener("pointerdown", () => { byMouse = true; }, true);
  addEventListener("keydown", () => { byMouse = false; }, true);
  const release = selector => ({ target }) => {
    if (byMouse && target.matches(selector) && !target.closest("dialog")) target.blur();
  };
  addEventListener("click", release("button, a, summary, [type=radio], [type=checkbox]"));
  addEventListener("change", release("select, [type=color]"));
}
