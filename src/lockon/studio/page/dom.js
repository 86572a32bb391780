// Small helpers for the document.

export const $ = id => document.getElementById(id);
export const sleep = milliseconds => new Promise(resume => setTimeout(resume, milliseconds));

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const sentence = text => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

let messageTimer;

export function complain({ message }) {
  Object.assign($("message"), { textContent: sentence(message), hidden: false });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => { $("message").hidden = true; }, 6000);
}

export async function loadImage(src) {
  const image = make("img", { src });
  await image.decode();
  return image;
}

export async function loadOutlines(outlines) {
  await Promise.all(Object.values(outlines).map(async outline => { outline.image = await loadImage(`data:image/png;base64,${outline.png}`); }));
}

/** Shows a dialog with a form, for as long as `accept` gives an error. True unless it is cancelled. */
export function askIn(dialog, accept) {
  const problem = dialog.querySelector(".warning");
  let accepting = null;
  problem.textContent = "";
  dialog.querySelector("form").onsubmit = event => {
    if (event.submitter?.formNoValidate) return;
    event.preventDefault();
    accepting ??= accept().then(() => {
      dialog.close();
      return true;
    }, error => {
      problem.textContent = sentence(error.message);
      accepting = null;
    });
  };
  dialog.showModal();
  return new Promise(closed => { dialog.onclose = () => closed(accepting); });
}
