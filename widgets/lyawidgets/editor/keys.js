// The keyboard. A key pressed in or over the editor must never reach the notebook, where "d d" deletes the cell.

const TRAVEL = 25; // px that the pointer moves over the plot before keys leave a field; a bumped mouse moves less
const TYPE_AHEAD = 1000; // ms for which a key waits for the next object; any longer, and it may be impatience
const NEEDS_POINTER = "pointer", ALWAYS = "always", AT_ONCE = "at once";

const takesText = (node) => node.isContentEditable || node.matches("textarea, input:not([type=checkbox], [type=range])");

class Keys {
  constructor(page) {
    const { root } = page;
    Object.assign(this, { page, root, borrowedFrom: null, travel: null, turn: Promise.resolve() });
    root.tabIndex = 0; // so that a click anywhere in the editor leaves the focus in it
    // JupyterLab only respects this attribute on the element that has the focus.
    for (const node of [root, ...root.querySelectorAll("*")]) node.setAttribute("data-lm-suppress-shortcuts", "true");
    root.addEventListener("focusin", ({ target }) => {
      target.setAttribute("data-lm-suppress-shortcuts", "true");
      this.travel = null;
    });
    root.addEventListener("input", () => (this.travel = 0));
    root.addEventListener("keydown", (event) => this.press(event));
    root.addEventListener("pointerdown", () => (this.borrowedFrom = null));
    root.addEventListener("pointermove", (event) => this.followPointer(event));
    root.addEventListener("pointerleave", () => this.giveBack());
    // A button may be disabled or hidden by its own click, and its focus would then fall to the notebook.
    root.addEventListener("click", ({ target }) => target.closest("button, [type=checkbox], [role=option]") && this.take());
    root.addEventListener("change", ({ target }) => target.matches("select") && this.take());
    const beforeJupyter = (event) => this.intercept(event);
    addEventListener("keydown", beforeJupyter, true);
    this.close = () => removeEventListener("keydown", beforeJupyter, true);
    this.table = this.makeTable();
    this.fillHelp();
  }

  get inUse() { return this.root.contains(document.activeElement) && !this.borrowedFrom; }

  take() { this.root.focus({ preventScroll: true }); }

  followPointer(event) {
    const active = document.activeElement, last = this.lastPointer ?? event;
    this.lastPointer = event;
    if (!this.root.contains(active)) {
      if (takesText(active)) return;
      this.borrowedFrom = active;
      this.take();
    } else if (takesText(active) && this.travel !== null && event.target === this.page.plot.canvas) {
      this.travel += Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY);
      if (this.travel > TRAVEL) this.take();
    }
  }

  // A pointer that only passed over the editor leaves the focus where it was.
  giveBack() {
    if (document.activeElement === this.root) this.borrowedFrom?.focus({ preventScroll: true });
    this.borrowedFrom = null;
  }

  // The editor may come under a pointer that is at rest, as in scrolling. Letters are then its own, but the
  // arrows and Shift+Enter still step through the notebook.
  intercept(event) {
    const { target, key, ctrlKey, metaKey } = event;
    if (this.root.contains(target) || !this.root.matches(":hover") || takesText(target) || key.length > 1 || ctrlKey || metaKey) return;
    this.take();
    this.press(event, this.root);
  }

  press(event, target = event.target) {
    const { page } = this, key = event.key === " " ? "Space" : event.key;
    event.stopPropagation();
    const control = (event.ctrlKey || event.metaKey) && !event.altKey;
    if (key === "Shift" || key === "Control" || key === "Alt" || key === "Meta") return;
    this.borrowedFrom = null;
    if (control && key === "s") return event.preventDefault(), page.say("Each edit is saved as you make it.");
    if (takesText(target)) return page.reveal(), this.pressInField(event);
    const isControlsOwn = target.matches("select") ? /^(Arrow|Enter|Space)/ : target.matches("[type=range]") ? /^Arrow/ : /^(Enter|Space)$/;
    if (target !== this.root && isControlsOwn.test(key)) return;

    const name = control ? `Ctrl+${key}` : key === "Space" && event.shiftKey ? "Shift+Space" : key;
    const [, , action, needs] = Object.values(this.table).flat().find(([names]) => names.split(" ").includes(name)) ?? [];
    if (!action) return;
    event.preventDefault();
    if (target !== this.root) this.take();
    // A key that opens a field cannot wait, or the letters after it would be taken for commands.
    if (needs === AT_ONCE) return page.reveal(), action();
    const pressed = performance.now();
    this.turn = this.turn.then(async () => {
      await page.arriving;
      if (performance.now() - pressed > TYPE_AHEAD) page.say("Keys pressed while the editor was busy were ignored.");
      else if (this.mayAct(name, needs)) action(event, name);
    }).catch(console.error);
  }

  mayAct(name, needs) {
    const { page } = this;
    if (page.mouse.drag) return name === "Escape";
    if (needs !== ALWAYS && !page.plot.ready) return false;
    if (needs !== NEEDS_POINTER) page.reveal();
    else if (!page.mouse.overSpectrum) page.say(`Point at the spectrum to use ${name}.`);
    return needs !== NEEDS_POINTER || page.mouse.overSpectrum;
  }

  pressInField(event) {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    if (event.target === this.page.part("search")) this.page.list.endSearch(event.key === "Enter");
    if (event.key === "Escape") this.page.fields.revert();
    this.take();
  }

  // The selected knots move a pixel, or else the one under the pointer does. With neither, the view pans.
  nudge(event) {
    const { plot, mouse } = this.page, { main } = plot;
    const [right, up] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    if (!plot.selected.length && mouse.knot !== null) plot.select([mouse.knot]);
    if (!plot.selected.length) return plot.pan(0.1 * right * (plot.xRange[1] - plot.xRange[0]));
    const pixels = event.shiftKey ? 10 : 1;
    mouse.shiftSelected(main.wave(pixels * right) - main.wave(0), main.flux(-pixels * up) - main.flux(0), event.repeat);
  }

  selectNeighbour(direction, extend) {
    const { plot } = this.page, [low, high] = plot.xRange, waves = plot.fit.knots.map(([wave]) => wave);
    const inView = plot.selected.filter((wave) => wave >= low && wave <= high);
    const from = plot.doubt?.[direction > 0 ? 0 : 1] ?? (direction > 0 ? low : high);
    const knot = direction > 0 ? waves.find((wave) => wave > (inView.at(-1) ?? from)) : waves.findLast((wave) => wave < (inView[0] ?? from));
    if (knot === undefined) return;
    if (knot < low || knot > high) plot.pan(knot - (low + high) / 2);
    plot.select(extend ? [...plot.selected, knot] : [knot]);
  }

  escape() {
    const { page } = this;
    if (page.mouse.drag) page.mouse.cancel();
    else if (!page.part("help").hidden) page.toggleHelp();
    else if (page.fields.mistyped) page.fields.revert();
    else if (page.plot.selected.length) page.plot.select([]);
    else if (page.mouse.tool !== "knots") page.setTool("knots");
    else if (page.isFull) page.toggleFull();
  }

  // By subject: [keys, what they do, action, what it needs]
  makeTable() {
    const { page } = this, { plot, mouse, tour, list } = page;
    const centre = () => (mouse.overSpectrum ? mouse.wave : (plot.xRange[0] + plot.xRange[1]) / 2);
    const halfView = () => (plot.xRange[1] - plot.xRange[0]) / 2;
    const focus = (name) => page.part(name).focus({ preventScroll: true });
    const once = (action) => (event) => event.repeat || action(); // a key that is held down judges one object
    return {
      Objects: [
        ["y", "accept and go on", once(() => page.decide("accepted"))],
        ["x", "reject and go on", once(() => page.decide("rejected"))],
        ["q", "withdraw the verdict", () => page.withdraw()],
        ["n p", "next, previous", (_, key) => list.step(key === "n" ? 1 : -1), ALWAYS],
        ["N", "next undecided", () => list.nextUndecided(), ALWAYS],
        ["/", "find an object", () => focus("search"), AT_ONCE],
        ["z", "type the redshift", () => (focus("z"), page.part("z").select()), AT_ONCE],
        ["t", "type a note", () => focus("note"), AT_ONCE],
        ["b B", "flag a BAL, a BL Lac", (_, key) => page.part(key === "b" ? "bal" : "bl_lac").click()],
        ["u Ctrl+z", "undo", () => page.step("undo")],
        ["r Ctrl+y Ctrl+Z", "redo", () => page.step("redo")],
        ["E", "export everything", once(() => page.files.exportAll())],
        ["f", "full window", () => page.toggleFull(), ALWAYS],
        ["?", "this help", () => page.toggleHelp(), ALWAYS],
      ],
      View: [
        ["Space .", "next panel", () => tour.step(1)],
        ["Shift+Space ,", "previous panel", () => tour.step(-1)],
        ["g G", "next, previous doubtful place", (_, key) => (key === "g" ? tour.nextDoubt() : tour.previousDoubt())],
        ["w", "the whole spectrum", () => tour.show(WHOLE)],
        ["[ ]", "pan", (_, key) => plot.pan(key === "[" ? -halfView() : halfView())],
        ["i o", "zoom in, out", (_, key) => plot.zoom(key === "i" ? 0.5 : 2, centre())],
        ["S U 0", "smooth more, not at all, to suit", (_, key) => page.setSmoothing({ S: Math.max(plot.smoothing, 1) + 2, U: 1, 0: AUTOMATIC }[key])],
        ...Object.entries(LAYERS).map(([name, [, key, meaning]]) => [key, meaning, () => page.toggleLayer(name)]),
      ],
      Knots: [
        ["a", "add one at the pointer", () => page.edit("add_knot", mouse.wave, mouse.flux), NEEDS_POINTER],
        ["A", "add one at the local median", () => page.edit("add_knot", mouse.wave), NEEDS_POINTER],
        ["d", "delete the nearest", () => page.edit("delete_knot", mouse.wave), NEEDS_POINTER],
        ["m", "move it to the pointer", () => page.edit("move_knot", mouse.wave, mouse.wave, mouse.flux), NEEDS_POINTER],
        ["M", "move it here, to the median", () => page.edit("move_knot", mouse.wave, mouse.wave), NEEDS_POINTER],
        ["s", "snap it to the median", () => page.edit("snap_knot", mouse.wave), NEEDS_POINTER],
        ["+ _", "double, halve those in view", (_, key) => page.edit(key === "+" ? "double_knots" : "halve_knots", ...plot.xRange)],
        ["j k J K", "select left, right; one more", (_, key) => this.selectNeighbour("jJ".includes(key) ? -1 : 1, "JK".includes(key))],
        ["ArrowLeft ArrowRight ArrowUp ArrowDown", "nudge; with Shift, further", (event) => this.nudge(event)],
        ["Delete Backspace", "delete the selected", () => (plot.selected.length || mouse.overSpectrum) && page.edit("delete_knot", plot.selected.length ? plot.selected : mouse.wave)],
        ["R", "back to the first guess", () => page.edit("reset")],
        ["1 2 3 4 5 6 7", "the tools, in their order", (_, key) => page.setTool(Object.keys(TOOLS)[key - 1])],
        ["Escape", "cancel, or leave full window", () => this.escape(), ALWAYS],
      ],
    };
  }

  fillHelp() {
    const spelt = (names) => (names.startsWith("Arrow") ? "← → ↑ ↓" : names.startsWith("1") ? "1 to 7" : names.replace(/ (Ctrl\+Z|Backspace|[.,])$/, ""));
    for (const [subject, rows] of Object.entries(this.table)) {
      const entries = rows.flatMap(([names, meaning]) => [element("code", { textContent: spelt(names) }), element("span", { textContent: meaning })]);
      this.page.part("keys").appendChild(element("div")).append(element("b", { textContent: subject }), ...entries);
    }
  }
}
