// The page as a whole: it sends what the person does to the kernel, and shows what comes back.

// What can be shown or hidden: [label, key, meaning].
const LAYERS = {
  guess: ["Guess", "c", "the first guess"],
  stored: ["File", "v", "the file's own continuum"],
  lycan: ["LyCAN", "l", "LyCAN's prediction and band"],
  labels: ["Lines", "L", "the lines' names"],
  curve: ["Fit", "h", "the fit and its knots"],
};
const IDLE = 150; // ms without a request, after which the kernel may work ahead

class Page {
  constructor(model, root) {
    const preferences = recallPreferences();
    this.root = root;
    root.innerHTML = LAYOUT;
    this.parts = Object.fromEntries([...root.querySelectorAll("[data-part]")].map((node) => [node.dataset.part, node]));
    this.plot = new Plot(this.part("canvas"));
    this.plot.shown = { labels: true, ...preferences.shown, curve: true };
    this.mouse = new Mouse(this);
    this.tour = new Tour(this);
    this.list = new ObjectList(this, preferences.order);
    this.fields = new Fields(this);
    this.files = new Files(this);
    this.wire();
    this.keys = new Keys(this);
    this.link = new Link(model, {
      onMessage: (...received) => this.receive(...received),
      onChange: () => this.showStatus(),
      onTrouble: (error) => this.say(error),
      mayLook: () => !this.mouse.drag, // taking up another editor's work would move knots under the pointer
    });
    this.setTool("knots");
    this.setSmoothing(preferences.smoothing ?? AUTOMATIC);
    this.showLayers();
    this.request("hello");
    this.watch();
  }

  part(name) { return this.parts[name]; }
  get canEdit() { return this.plot.ready && !this.link.silent; }
  get isFull() { return this.root.hasAttribute("popover"); }

  wire() {
    const on = (name, action, event = "click") => this.part(name).addEventListener(event, action);
    for (const op of ["reset", "save", "keep_mine", "take_saved"]) on(op, () => this.edit(op));
    for (const op of ["undo", "redo"]) on(op, () => this.step(op));
    for (const op of ["export_fits", "export_figure", "export_knots"]) on(op, () => this.files.download(op, this.plot.spectrum.id));
    // The second half of a double click would judge the next object unseen.
    on("accept", ({ detail }) => detail > 1 || this.decide("accepted"));
    on("reject", ({ detail }) => detail > 1 || this.decide("rejected"));
    on("state", () => this.withdraw());
    on("previous", () => this.list.step(-1));
    on("next", () => this.list.step(1));
    on("undecided", () => this.list.nextUndecided());
    on("doubt", () => this.tour.nextDoubt());
    on("download", () => this.files.download("download"));
    on("export_all", () => this.files.exportAll());
    on("import_knots", () => this.files.importKnots());
    on("restore", () => this.files.choose((file) => this.files.restore(file)));
    on("full", () => this.toggleFull());
    on("toggle-help", () => this.toggleHelp());
    on("help", () => this.toggleHelp());
    on("dismiss", () => ((this.dismissed = this.state.notices), this.showNotices(), this.request("dismiss")));
    on("smoothing", ({ target }) => this.setSmoothing(+target.value), "input");
    on("bal", ({ target }) => this.edit("set_flags", target.checked, null), "change");
    on("bl_lac", ({ target }) => this.edit("set_flags", null, target.checked), "change");
    const button = (name, textContent, title, onclick) => element("button", { name, textContent, title, onclick });
    this.part("tools").append(...Object.entries(TOOLS).map(([name, [label, hint]], index) => button(name, label, `${hint} (${index + 1})`, () => this.setTool(name))));
    this.part("layers").append(...Object.entries(LAYERS).map(([name, [label, key, meaning]]) => button(name, label, `Show ${meaning} (${key})`, () => this.toggleLayer(name))));
  }

  watch() {
    const resizing = new ResizeObserver(() => this.plot.redraw());
    resizing.observe(this.plot.canvas);
    // JupyterLab's new colours come some time after it names a new theme, so the colour itself is watched.
    const timer = setInterval(() => {
      if (getComputedStyle(this.plot.canvas).color !== this.plot.pen.ink) this.plot.redraw();
      this.workAhead();
    }, IDLE);
    this.close = () => (resizing.disconnect(), clearInterval(timer), this.link.close(), this.keys.close());
  }

  // While the person looks, the kernel finds what they will want next, one small job at a time.
  async workAhead() {
    const { plot, list } = this;
    if (!plot.ready || this.mouse.drag || this.link.waiting.size || performance.now() - this.lastRequest < IDLE) return;
    const missing = Object.keys(OVERLAYS).find((name) => plot.shown[name] && !plot.overlays[name]);
    const next = list.afterVerdict()[0]?.id;
    if (missing) await this.fetchOverlay(missing);
    else if (!plot.doubts) await this.findDoubts();
    else if (next && next !== this.prepared) await this.link.ask("prepare", { id: (this.prepared = next) });
    else if (list.unranked) await this.link.ask("rank", { args: [false] });
    else return;
    if (!this.link.silent) this.workAhead();
  }

  async findDoubts() {
    const { plot } = this, { band } = plot;
    const { places = [] } = await this.link.ask("doubts", { id: plot.spectrum.id });
    if (plot.band === band) plot.doubts = places;
    plot.redraw();
    return places;
  }

  async fetchOverlay(name) {
    const { overlays, spectrum } = this.plot;
    overlays[name] = {};
    const { buffers, error } = await this.link.ask("overlay", { id: spectrum.id, args: [name] });
    overlays[name] = error ? { error } : curveFrom(buffers ?? []);
    this.showLayers();
    return error;
  }

  async request(op, options = {}) {
    this.lastRequest = performance.now();
    const reply = await this.link.ask(op, options);
    if (reply.error !== this.plot.fit?.problem) this.say(reply.error);
    return reply;
  }

  async edit(op, ...args) {
    if (!this.canEdit) return { error: "Editing is paused." };
    const reply = await this.request(op, { id: this.plot.spectrum.id, args, edit: true });
    if (reply.error) await this.link.ask("hello"); // takes back what was drawn ahead of the kernel
    if (!this.link.pendingEdits && !this.mouse.drag) this.plot.select(this.plot.selected);
    return reply;
  }

  // Until another object has come and been drawn, keys wait and the verdict's buttons do nothing.
  expect(move) {
    const arriving = move.then(() => new Promise(requestAnimationFrame)).finally(() => this.arriving === arriving && (this.arriving = null));
    return (this.arriving = arriving);
  }

  decide(state) {
    if (!this.arriving) this.expect(this.sendVerdict(state));
  }

  async sendVerdict(state) {
    const { spectrum } = this.plot;
    if (!(await this.fields.settle()) || this.plot.spectrum !== spectrum) return;
    const [next, words] = this.list.afterVerdict();
    const { error } = await this.edit("decide", state, next?.id ?? null);
    if (!error) this.say(words);
  }

  withdraw() {
    const { state, automatic, masks } = this.plot.fit;
    if (["accepted", "rejected"].includes(state)) this.edit("set_state", automatic && !masks.length ? "automatic" : "edited");
  }

  async step(op) {
    if (!this.canEdit) return;
    const { id } = this.plot.spectrum, stepping = this.request(op, { edit: true });
    this.expect(stepping);
    const { error } = await stepping;
    if (!error && this.plot.spectrum?.id !== id) this.say(`Back at ${this.plot.spectrum?.name}, to ${op} the last change there.`);
    this.plot.select(this.plot.selected);
  }

  setTool(tool) {
    this.mouse.tool = tool;
    for (const button of this.part("tools").children) button.setAttribute("aria-pressed", button.name === tool);
    this.hint();
  }

  hint(words = TOOLS[this.mouse.tool][1]) { this.part("hint").textContent = this.part("hint").title = words; }

  setSmoothing(width) {
    this.part("smoothing").value = this.plot.smoothing = clamp(width, AUTOMATIC, 51);
    this.part("smoothed").textContent = width === AUTOMATIC ? "auto" : `${this.plot.smoothing} px`;
    keepPreference("smoothing", this.plot.smoothing);
    this.plot.redraw();
  }

  async toggleLayer(name) {
    const { shown, overlays } = this.plot;
    shown[name] = !shown[name];
    keepPreference("shown", { ...shown, lycan: false }); // loading the network takes seconds, so it is asked for anew
    this.showLayers();
    if (shown[name] && name in OVERLAYS) this.say(overlays[name] ? overlays[name].error : await this.fetchOverlay(name));
  }

  // An overlay's button has its colour, and is struck through if this object has none.
  showLayers() {
    for (const button of this.part("layers").children) {
      const error = this.plot.shown[button.name] && this.plot.overlays[button.name]?.error;
      button.setAttribute("aria-pressed", Boolean(this.plot.shown[button.name]));
      button.style.setProperty("--blue", OVERLAYS[button.name]?.[0] ?? BLUE);
      button.classList.toggle("lya-lacking", Boolean(error));
    }
    this.plot.redraw();
  }

  toggleHelp() { this.part("help").hidden = !this.part("help").hidden; }

  // A popover is drawn above everything, whatever JupyterLab's cells clip.
  toggleFull() {
    this.root.popover = this.isFull ? null : "manual";
    if (this.isFull) this.root.showPopover();
    this.part("full").setAttribute("aria-pressed", this.isFull);
    this.keys.take();
  }

  reveal() { if (!this.isFull) this.root.scrollIntoView({ block: "nearest" }); }

  say(words) {
    if (!words) return;
    Object.assign(this.part("message"), { textContent: words, hidden: false });
    clearTimeout(this.saying);
    this.saying = setTimeout(() => (this.part("message").hidden = true), 3000 + 50 * words.length);
  }

  receive(message, buffers) {
    const { plot } = this;
    if (message.kind === "spectrum") {
      const [wave, flux, sigma] = buffers.map(doubles);
      this.isNewObject = message.id !== plot.spectrum?.id;
      // After an error, or when another tab opens, the same pixels come again and the view stays.
      this.isNewSpectrum = this.isNewObject || wave.length !== plot.spectrum.wave.length;
      this.mouse.drag = plot.range = null;
      plot.setSpectrum({ ...message, wave, flux, sigma });
    } else if (message.kind === "state" && (plot.spectrum || !message.fit)) {
      this.state = message;
      if (message.fit) this.takeFit(message.fit, buffers);
      else plot.clear();
      this.showState(message);
      this.isNewObject = this.isNewSpectrum = false;
    }
  }

  takeFit(fit, buffers) {
    const { plot } = this, before = plot.fit;
    plot.fit = fit;
    if (buffers.length) plot.setCurve(curveFrom(buffers));
    if (this.isNewSpectrum) this.tour.resume();
    const basis = (fit) => JSON.stringify([fit?.z, fit?.masks, fit?.airglow]);
    if (basis(fit) !== basis(before)) plot.overlays = {};
    if (fit.problem && !before?.problem) this.reveal();
    this.showLayers();
  }

  showState({ fit, objects, undo, redo, why_none: whyNone }) {
    const show = (name, textContent) => Object.assign(this.part(name), { textContent, hidden: !textContent });
    const { spectrum } = this.plot;
    if (this.isNewObject) this.part("message").hidden = true;
    if (!fit && this.root.contains(document.activeElement) && !document.activeElement.matches("[data-always]")) this.keys.take();
    for (const control of this.root.querySelectorAll(":is(button, input, select):not([data-always])")) control.disabled = !fit;
    for (const name of ["previous", "next", "undecided"]) this.part(name).disabled = !objects.length;
    [this.part("undo").disabled, this.part("redo").disabled] = [!undo, !redo];
    show("name", spectrum?.name).title = spectrum?.name ?? "";
    show("state", fit?.state).className = `lya-pill lya-${fit?.state}`;
    show("empty", whyNone && (objects.length ? whyNone : `${whyNone} Upload some, or widen the cuts.`));
    show("advice", [fit?.look_again && `${fit.look_again} Look again, and give a verdict.`, fit?.left_out && `It stays out of the library: ${fit.left_out}.`].filter(Boolean).join(" "));
    this.part("simulated").hidden = !spectrum?.simulated;
    const isLatest = this.isNewObject || this.link.pendingEdits <= 1; // or else a box that was just ticked would flicker
    for (const flag of isLatest ? ["bal", "bl_lac"] : []) this.part(flag).checked = Boolean(fit?.[flag]);
    this.part("problem").hidden = !fit?.problem;
    this.part("problem-text").textContent = `Not saved. ${fit?.problem}${fit?.conflict ? " Whichever you choose, the other is kept in the set-aside folder." : ""}`;
    this.part("save").hidden = fit?.conflict;
    this.part("keep_mine").hidden = this.part("take_saved").hidden = !fit?.conflict;
    this.fields.show(this.isNewObject || !fit);
    this.list.update(objects, spectrum?.id ?? null);
    this.showNotices();
    this.showStatus();
  }

  showNotices() {
    const { notices, not_downloaded: behind } = this.state;
    this.dismissed = (this.dismissed ?? []).filter((notice) => notices.includes(notice)); // one that comes again is news
    const fresh = notices.filter((notice) => !this.dismissed.includes(notice));
    this.part("notices").hidden = !fresh.length;
    this.part("notices-text").textContent = fresh.join("\n");
    const advice = behind ? `${behind} ${behind > 1 ? "objects have" : "object has"} edits that you have not downloaded.` : "Nothing is waiting to be downloaded.";
    Object.assign(this.part("binder"), { textContent: `Binder's disk is temporary: fits last only until this server stops. ${advice}`, hidden: behind === null });
    this.part("binder").classList.toggle("lya-calm", !behind);
  }

  showStatus() {
    const { silent, busy, pendingEdits } = this.link, { unsaved = [], fit, folder = "" } = this.state ?? {};
    const lost = pendingEdits ? "Your last edit has not been saved yet." : "Every earlier edit is saved.";
    const dead = `The kernel is not answering, so editing is paused. ${unsaved.length ? "" : lost} If it was restarted, run the notebook again.`;
    let status = fit?.stored ? "Saved" : fit ? "No edits" : "";
    if (busy) status = "Working…";
    if (pendingEdits) status = "Saving…";
    if (unsaved.length) status = `Not saved: ${unsaved.join(", ")}`;
    if (silent) status = "No kernel";
    if (status + dead === this.statusKey) return;
    this.statusKey = status + dead;
    Object.assign(this.part("dead"), { hidden: !silent, textContent: dead });
    Object.assign(this.part("status"), { textContent: status, title: `${status} (${folder})` });
    this.part("status").classList.toggle("lya-alarm", silent || unsaved.length > 0);
    this.root.classList.toggle("lya-silent", silent);
    this.part("note").readOnly = this.part("z").readOnly = silent;
  }
}

export default {
  render({ model, el }) {
    el.classList.add("lya-editor-place");
    const page = new Page(model, el.appendChild(element("div", { className: "lya-editor tex2jax_ignore mathjax_ignore" })));
    return () => page.close();
  },
};
