// What the mouse and the keys do over the plot.

const MODES = {
  knots: "Drag a knot to move it · double-click to add one · right-click to delete · drag elsewhere to pan · ? for keys",
  zoom: "Drag across a range to zoom into it · w shows everything",
  mask: "Drag across pixels to mask them",
  unmask: "Drag across masks to lift them",
  refit: "Drag across a range to give it automatic knots again",
  delete_knots: "Drag across a range to delete its knots",
};

class Gestures {
  constructor(page) {
    const { plot } = page, { canvas } = plot;
    Object.assign(this, { page, plot, mode: "knots", pointer: null, drag: null });
    const on = (name, handler) => canvas.addEventListener(name, (event) => {
      if (!plot.ready || !plot.main) return;
      const box = canvas.getBoundingClientRect();
      this.pointer = { x: event.clientX - box.left, y: event.clientY - box.top };
      handler.call(this, event);
    }, { passive: false });
    on("pointerdown", this.press);
    on("pointermove", this.move);
    on("pointerup", this.release);
    on("pointercancel", this.cancel);
    on("dblclick", () => this.mode === "knots" && plot.main.holds(this.pointer) && this.doubleClick());
    on("contextmenu", this.rightClick);
    on("wheel", this.wheel);
    canvas.addEventListener("pointerleave", () => this.leave());
  }

  get wave() { return this.plot.main.wave(this.pointer.x); }
  get flux() { return this.plot.main.flux(this.pointer.y); }
  knotWave(index) { return this.plot.fit.knots[index][0]; }

  press(event) {
    const { plot, pointer } = this;
    this.borrowedFrom = null;
    this.clicked = true;
    if (event.button !== 0) return;
    plot.canvas.setPointerCapture(event.pointerId);
    const knot = this.mode === "knots" && plot.main.holds(pointer) && !this.page.link.silent ? plot.knotAt(pointer) : null;
    if (plot.overview.holds(pointer)) {
      const inView = pointer.x >= plot.overview.x(plot.xRange[0]) && pointer.x <= plot.overview.x(plot.xRange[1]);
      const zoomedIn = plot.xRange[1] - plot.xRange[0] < 0.95 * (plot.extent[1] - plot.extent[0]);
      this.drag = { kind: inView && zoomedIn ? "slide" : "frame", from: plot.overview.wave(pointer.x) };
    } else if (knot !== null) {
      const [wave, flux] = plot.fit.knots[knot];
      this.drag = { kind: "knot", knot, from: wave, grip: [wave - this.wave, flux - this.flux], home: [wave, flux] };
    } else this.drag = { kind: this.mode === "knots" ? "pan" : "range", from: this.wave };
    this.drag.start = pointer;
  }

  move() {
    const { plot, drag, pointer } = this;
    this.borrowFocus();
    if (!drag) return this.hover();
    drag.moved ||= Math.hypot(pointer.x - drag.start.x, pointer.y - drag.start.y) > 2;
    if (!drag.moved) return;
    const along = plot.overview.wave(pointer.x);
    if (drag.kind === "pan") plot.pan(drag.from - this.wave);
    if (drag.kind === "range") plot.selection = [drag.from, clamp(this.wave, ...plot.xRange)].sort((a, b) => a - b);
    if (drag.kind === "frame") plot.setRange(Math.min(drag.from, along), Math.max(drag.from, along));
    if (drag.kind === "slide") {
      plot.pan(along - drag.from);
      drag.from = along;
    }
    if (drag.kind === "knot") {
      drag.to = [clamp(this.wave + drag.grip[0], ...plot.xRange), clamp(this.flux + drag.grip[1], ...plot.main.yRange)];
      plot.fit.knots[drag.knot] = drag.to;
      this.preview(drag);
    }
    plot.redraw();
  }

  // One request at a time, always for the newest position.
  async preview(drag) {
    if (drag.asking) return;
    drag.asking = true;
    for (let shown; this.drag === drag && shown !== drag.to; ) {
      shown = drag.to;
      const { buffers } = await this.page.link.ask("preview", { id: this.plot.spectrum.id, args: [drag.from, ...shown] });
      if (this.drag !== drag || !buffers?.length) break;
      this.plot.curve = { wave: doubles(buffers[0]), flux: doubles(buffers[1]) };
      this.plot.redraw();
    }
    drag.asking = false;
  }

  release() {
    const { plot, drag, page } = this, range = plot.selection;
    this.drag = plot.selection = null;
    if (drag?.to) page.edit("move_knot", drag.from, ...drag.to);
    else if (range && this.mode === "zoom") plot.setRange(...range);
    else if (range) page.edit(this.mode, ...range);
    else if (drag?.kind === "frame" && !drag.moved) plot.pan(drag.from - (plot.xRange[0] + plot.xRange[1]) / 2);
    plot.redraw();
  }

  cancel() {
    const { plot, drag } = this;
    if (drag?.to) [plot.fit.knots[drag.knot], plot.curve] = [drag.home, plot.band];
    this.drag = plot.selection = null;
    plot.redraw();
  }

  hover() {
    const { plot } = this, inside = plot.main.holds(this.pointer);
    const knot = inside && this.mode === "knots" ? plot.knotAt(this.pointer) : null;
    plot.canvas.style.cursor = knot !== null ? "grab" : plot.overview.holds(this.pointer) ? "ew-resize" : "crosshair";
    const rest = plot.fit.z === null ? "" : ` · rest ${(this.wave / (1 + plot.fit.z)).toFixed(2)} Å`;
    this.page.part("readout").textContent = inside ? `${this.wave.toFixed(2)} Å${rest}` : "";
    if (knot === plot.activeKnot) return;
    plot.activeKnot = knot;
    plot.redraw();
  }

  doubleClick() {
    const knot = this.plot.knotAt(this.pointer);
    if (knot === null) this.page.edit("add_knot", this.wave, this.flux);
    else this.page.edit("snap_knot", this.knotWave(knot));
  }

  rightClick(event) {
    event.preventDefault();
    event.stopPropagation();
    const knot = this.plot.knotAt(this.pointer);
    if (knot !== null) this.page.edit("delete_knot", this.knotWave(knot));
  }

  // Until the plot is clicked the wheel scrolls the notebook, as it does everywhere else.
  wheel(event) {
    if (!(this.clicked && document.activeElement === this.plot.canvas) && !event.ctrlKey) return;
    event.preventDefault();
    const factor = 1.2 ** clamp((event.deltaY || event.deltaX) / 60, -2, 2);
    if (event.shiftKey) this.plot.zoomY(factor, this.flux);
    else this.plot.zoom(factor, this.wave);
  }

  // Keys pressed over the plot must reach it, not the notebook, where "d d" deletes the cell.
  borrowFocus() {
    const active = document.activeElement;
    if (active === this.plot.canvas || active.isContentEditable || active.matches("textarea, input[type=text], input[type=number]")) return;
    [this.borrowedFrom, this.clicked] = [active, false];
    this.plot.canvas.focus({ preventScroll: true });
  }

  leave() {
    if (document.activeElement === this.plot.canvas) this.borrowedFrom?.focus({ preventScroll: true });
    this.pointer = this.borrowedFrom = this.plot.activeKnot = null;
    this.plot.redraw();
  }

  // [keys, what they do, action, whether it needs the pointer over the spectrum]
  get keys() {
    const { page, plot } = this;
    const centre = () => (this.pointer ? this.wave : (plot.xRange[0] + plot.xRange[1]) / 2);
    const halfView = () => (plot.xRange[1] - plot.xRange[0]) / 2;
    return [
      ["a", "add a knot at the pointer", () => page.edit("add_knot", this.wave, this.flux), true],
      ["A", "add a knot at the local median", () => page.edit("add_knot", this.wave), true],
      ["d Delete", "delete the nearest knot", () => page.edit("delete_knot", this.wave), true],
      ["m", "move the nearest knot to the pointer", () => page.edit("move_knot", this.wave, this.wave, this.flux), true],
      ["M", "move it here, to the local median", () => page.edit("move_knot", this.wave, this.wave), true],
      ["s", "snap it to the median where it is", () => page.edit("snap_knot", this.wave), true],
      ["+", "double the knots in view", () => page.edit("double_knots", ...plot.xRange)],
      ["_", "halve the knots in view", () => page.edit("halve_knots", ...plot.xRange)],
      ["c", "show or hide the first guess", () => page.toggleGuess()],
      ["S", "smooth more", () => page.setSmoothing(plot.smoothing + 2)],
      ["U", "no smoothing", () => page.setSmoothing(1)],
      ["[", "pan left", () => plot.pan(-halfView())],
      ["]", "pan right", () => plot.pan(halfView())],
      ["i", "zoom in", () => plot.zoom(0.5, centre())],
      ["o", "zoom out", () => plot.zoom(2, centre())],
      ["w", "show the whole spectrum", () => plot.showAll()],
      ["u Ctrl+z", "undo", () => page.edit("undo")],
      ["r Ctrl+Z Ctrl+y", "redo", () => page.edit("redo")],
      ["n", "next object", () => page.request("next")],
      ["p", "previous object", () => page.request("previous")],
      ["y", "accept and go on", () => page.decide("accepted")],
      ["x", "reject and go on", () => page.decide("rejected")],
      ["Escape", "cancel a drag; back to knots", () => (this.cancel(), page.setMode("knots"))],
      ["?", "this help", () => page.toggleHelp()],
    ];
  }

  key(event) {
    const name = (event.ctrlKey || event.metaKey) && !event.altKey ? `Ctrl+${event.key}` : event.key;
    const [, , action, needsPointer] = this.keys.find(([names]) => names.split(" ").includes(name)) ?? [];
    if (!action) return;
    event.preventDefault();
    if (this.drag && name !== "Escape") return;
    if (this.plot.ready && (!needsPointer || (this.pointer && this.plot.main.holds(this.pointer)))) action();
  }
}
