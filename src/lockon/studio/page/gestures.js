// The pointer on the picture, as one state machine:
//
//   idle ─ press → pressed ─ release → a click
//                     └─ travel over SLIP → dragging or panning ─ release → a drop
//
// A gesture belongs to the tool that was active at its press. A tool may have:
//   click(point, { remove })   drag(from) → a drag, or nothing to pan instead
//   cursor(point)              draw(pen, place)              magnifies
// A drag has move(to, { fine }) and drop(), and may have draw(pen, place), `shape` (what the
// selected target looks like meanwhile), `magnified` (a point) and `draws`.

/** In screen pixels. A press that travels no further is a click. */
export const SLIP = 8;
const IDLE = { name: "idle" };

export class Gestures {
  state = IDLE;
  /** Where the pointer is in the video's pixels, or null if it is elsewhere. */
  pointer = null;

  /** `pressed` is called as a tool's gesture begins. */
  constructor(stage, pressed) {
    Object.assign(this, { stage, pressed });
    const { canvas } = stage;
    canvas.onpointerdown = event => this.#press(event);
    canvas.onpointermove = event => this.#move(event);
    canvas.onpointerup = event => this.#release(event);
    canvas.onpointercancel = () => this.cancel();
    canvas.onpointerleave = () => {
      this.pointer = null;
      stage.draw();
    };
    canvas.oncontextmenu = event => event.preventDefault();
  }

  get busy() {
    return this.state !== IDLE;
  }

  cancel() {
    this.state = IDLE;
    this.stage.draw();
  }

  #press(event) {
    if (this.busy) return;
    const { pointerId, button, clientX, clientY } = event;
    const tool = event.shiftKey || button === 1 ? null : this.stage.tool;
    this.stage.canvas.setPointerCapture(pointerId);
    document.activeElement?.blur();
    this.state = { name: "pressed", pointerId, tool, from: this.stage.point(event), start: [clientX, clientY], button, remove: button === 2 || event.altKey };
    if (tool) this.pressed();
  }

  #hasTravelled({ clientX, clientY }) {
    return Math.hypot(clientX - this.state.start[0], clientY - this.state.start[1]) > SLIP;
  }

  #move(event) {
    const { stage } = this;
    if (this.busy && event.pointerId !== this.state.pointerId) return;
    this.pointer = stage.point(event);
    if (this.state.name === "pressed" && this.#hasTravelled(event)) {
      const { tool, from, button } = this.state, drag = button === 0 && tool?.drag?.(from);
      this.state = { ...this.state, name: drag ? "dragging" : "panning", drag };
    }
    const { name, from, drag } = this.state;
    if (name === "idle") stage.canvas.style.cursor = stage.tool ? stage.tool.cursor?.(this.pointer) ?? "crosshair" : "grab";
    if (name === "dragging") drag.move(this.pointer, { fine: event.altKey });
    if (name === "panning") stage.pan(from, this.pointer);
    if (this.busy || stage.tool?.magnifies) stage.draw();
  }

  #release(event) {
    if (event.pointerId !== this.state.pointerId) return;
    const { name, tool, from, remove, drag } = this.state, travelled = this.#hasTravelled(event);
    this.state = IDLE;
    if (name === "pressed") tool?.click?.(from, { remove });
    // A shape that is dragged back to where it began has been given up.
    if (name === "dragging" && (travelled || !drag.draws)) drag.drop();
    this.stage.draw();
  }
}
