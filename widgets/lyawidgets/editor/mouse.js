// What the mouse does over the plot.

// Each tool's label and hint. Its key is its place in this list.
const TOOLS = {
  knots: ["Knots", "Double-click adds a knot · right-click deletes it"],
  select: ["Select", "Drag across knots; then drag one to move them all"],
  zoom: ["Zoom", "Drag across a range to zoom into it"],
  mask: ["Mask", "Drag across pixels to mask them"],
  unmask: ["Unmask", "Drag across masks or airglow to lift them"],
  refit: ["Refit", "Drag across a range to fit it automatically"],
  delete_knots: ["Erase", "Drag across a range to delete its knots"],
};

class Mouse {
  constructor(page) {
    const { plot } = page, { canvas } = plot;
    Object.assign(this, { page, plot, tool: "knots", pointer: null, drag: null });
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
    on("dblclick", this.doubleClick);
    on("contextmenu", this.rightClick);
    on("wheel", this.wheel);
    canvas.addEventListener("drawn", () => this.pointer && this.hover()); // a key may move the view under it
    canvas.addEventListener("pointerleave", () => {
      page.part("readout").textContent = "";
      this.pointer = plot.hovered = null;
      plot.redraw();
    });
  }

  get wave() { return this.plot.main.wave(this.pointer.x); }
  get flux() { return this.plot.main.flux(this.pointer.y); }
  get overSpectrum() { return Boolean(this.pointer && this.plot.main.holds(this.pointer)); }
  get knot() { return ["knots", "select"].includes(this.tool) && this.overSpectrum ? this.plot.knotAt(this.pointer) : null; }

  press(event) {
    const { plot, pointer, knot } = this;
    if (event.button !== 0) return;
    plot.canvas.setPointerCapture(event.pointerId);
    const others = plot.selected.filter((wave) => wave !== knot);
    if (plot.overview.holds(pointer)) {
      const inView = pointer.x >= plot.overview.x(plot.xRange[0]) && pointer.x <= plot.overview.x(plot.xRange[1]);
      const zoomedIn = plot.xRange[1] - plot.xRange[0] < 0.95 * (plot.extent[1] - plot.extent[0]);
      this.drag = { kind: inView && zoomedIn ? "slide" : "frame", from: plot.overview.wave(pointer.x) };
    } else if (knot !== null && event.shiftKey) {
      return plot.select(plot.selected.includes(knot) ? others : [...others, knot]);
    } else if (knot !== null && !this.page.link.silent) {
      if (!plot.selected.includes(knot)) plot.select([knot]);
      this.drag = { kind: "knots", knot, from: this.wave, fromFlux: this.flux };
    } else {
      const tool = this.tool === "knots" && event.shiftKey ? "select" : this.tool;
      this.drag = { kind: tool === "knots" ? "pan" : "range", tool, from: this.wave };
    }
    this.drag.start = pointer;
  }

  move() {
    const { plot, drag, pointer } = this;
    this.hover();
    if (!drag) return;
    drag.moved ||= Math.hypot(pointer.x - drag.start.x, pointer.y - drag.start.y) > 2;
    if (!drag.moved) return;
    const along = plot.overview.wave(pointer.x);
    if (drag.kind === "pan") plot.pan(drag.from - this.wave);
    if (drag.kind === "range") plot.range = [drag.from, clamp(this.wave, ...plot.xRange)].sort((a, b) => a - b);
    if (drag.kind === "frame") plot.setRange(Math.min(drag.from, along), Math.max(drag.from, along));
    if (drag.kind === "slide") {
      plot.pan(along - drag.from);
      drag.from = along;
    }
    if (drag.kind === "knots") {
      plot.shift = [clamp(this.wave, ...plot.xRange) - drag.from, clamp(this.flux, ...plot.main.yRange) - drag.fromFlux];
      this.preview(drag);
    }
    plot.redraw();
  }

  // One request at a time, always for the newest position.
  async preview(drag) {
    const { plot } = this;
    if (drag.asking) return;
    drag.asking = true;
    for (let shown; this.drag === drag && shown !== plot.shift; ) {
      shown = plot.shift;
      const { buffers } = await this.page.link.ask("preview", { id: plot.spectrum.id, args: [plot.selected, ...shown] });
      if (this.drag !== drag || !buffers?.length) break;
      plot.curve = curveFrom(buffers);
      plot.redraw();
    }
    drag.asking = false;
  }

  release() {
    const { plot, drag, page } = this, { range } = plot;
    this.drag = plot.range = null;
    if (drag?.kind === "knots" && drag.moved) this.shiftSelected(...plot.shift);
    else if (drag?.kind === "knots") plot.select([drag.knot]);
    else if (range && drag.tool === "zoom") plot.setRange(...range);
    else if (range && drag.tool === "select") plot.select(plot.fit.knots.map(([wave]) => wave).filter((wave) => wave >= range[0] && wave <= range[1]));
    else if (range) page.edit(drag.tool, ...range);
    else if (drag?.kind === "frame" && !drag.moved) plot.pan(drag.from - (plot.xRange[0] + plot.xRange[1]) / 2);
    else if (drag && !drag.moved) plot.select([]);
  }

  // The knots move on the page at once, and the kernel's answer puts the curve through them.
  shiftSelected(byWave, byFlux, sameStep = false) {
    const { plot } = this, { selected } = plot;
    plot.shift = null;
    if (!this.page.canEdit) return this.cancel();
    this.page.edit("shift_knots", selected, byWave, byFlux, sameStep);
    plot.fit.knots = plot.fit.knots.map(([wave, flux]) => (selected.includes(wave) ? [wave + byWave, flux + byFlux] : [wave, flux]));
    plot.selected = selected.map((wave) => wave + byWave);
  }

  cancel() {
    Object.assign(this.plot, { curve: this.plot.band, shift: null, range: null });
    this.drag = null;
    this.plot.redraw();
  }

  hover() {
    const { plot } = this, knot = this.drag ? null : this.knot;
    const rest = plot.fit.z === null ? "" : ` · rest ${(this.wave / (1 + plot.fit.z)).toFixed(2)} Å`;
    const readout = `${this.wave.toFixed(2)} Å${rest} · flux ${(this.flux / plot.spectrum.unit).toPrecision(3)}`;
    this.page.part("readout").textContent = this.overSpectrum ? readout : "";
    plot.canvas.style.cursor = knot !== null ? "grab" : plot.overview.holds(this.pointer) ? "ew-resize" : "crosshair";
    if (knot === plot.hovered) return;
    plot.hovered = knot;
    plot.redraw();
  }

  doubleClick(event) {
    if (this.tool !== "knots" || !this.overSpectrum || event.shiftKey) return;
    if (this.knot === null) this.page.edit("add_knot", this.wave, this.flux);
    else this.page.edit("snap_knot", this.knot);
  }

  rightClick(event) {
    event.preventDefault();
    event.stopPropagation();
    const knot = this.plot.knotAt(this.pointer);
    if (knot !== null) this.page.edit("delete_knot", knot);
  }

  // Until the editor is used the wheel scrolls the notebook, as it does everywhere else.
  wheel(event) {
    if (!this.page.keys.inUse && !event.ctrlKey) return;
    event.preventDefault();
    const factor = 1.2 ** clamp((event.deltaY || event.deltaX) / 60, -2, 2);
    if (event.shiftKey) this.plot.zoomY(factor, this.flux);
    else this.plot.zoom(factor, this.wave);
  }
}
