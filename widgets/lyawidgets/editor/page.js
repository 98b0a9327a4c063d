// The editor's controls. Names, notes and messages only ever enter the page as text.

const MAX_UPLOAD = 8 * 2 ** 20; // Jupyter closes the connection on a message of 10 MB
const LAYOUT = `
<div class="lya-row">
  <button data-part="previous" title="Previous object (p)" aria-label="Previous object">‹</button>
  <button data-part="next" title="Next object (n)" aria-label="Next object">›</button>
  <b data-part="name"></b> <span data-part="simulated" class="lya-pill" hidden>simulated</span>
  <span data-part="state" class="lya-pill"></span>
  <label>z <input data-part="z" type="text" inputmode="decimal" size="7" aria-label="Redshift"></label>
  <label><input data-part="bal" type="checkbox"> BAL</label>
  <label><input data-part="bl_lac" type="checkbox"> BL Lac</label>
  <span data-part="status" class="lya-end" role="status"></span>
  <button data-part="reject" title="Reject and go on (x)">Reject</button>
  <button data-part="accept" title="Accept and go on (y)" class="lya-primary">Accept</button>
</div>
<div data-part="dead" class="lya-banner lya-bad" role="alert" hidden></div>
<div data-part="problem" class="lya-banner lya-bad" role="alert" hidden><span data-part="problem-text"></span>
  <button data-part="save">Try again</button><button data-part="keep_mine">Keep mine</button>
  <button data-part="take_saved">Load theirs</button></div>
<div data-part="notices" class="lya-banner" hidden></div>
<div data-part="binder" class="lya-banner" hidden></div>
<div class="lya-body">
  <div class="lya-queue"><div data-part="progress"></div><div data-part="queue" role="listbox" aria-label="Objects"></div></div>
  <div class="lya-work">
    <div class="lya-row">
      <span class="lya-group"><button data-mode="knots">Knots</button><button data-mode="zoom">Zoom</button><button
        data-mode="mask">Mask</button><button data-mode="unmask">Unmask</button><button
        data-mode="refit">Refit</button><button data-mode="delete_knots">Erase</button></span>
      <span class="lya-group"><button data-part="undo">Undo</button><button data-part="redo">Redo</button></span>
      <button data-part="all" title="Show the whole spectrum (w)">Show all</button>
      <label>Smooth <input data-part="smoothing" type="range" min="1" max="51" step="2"><span data-part="smoothed"></span></label>
      <label><input data-part="labels" type="checkbox" checked> Lines</label>
      <button data-part="toggle-help" class="lya-end" aria-label="Help">?</button>
    </div>
    <div class="lya-plot">
      <canvas data-part="canvas" tabindex="0" aria-label="Spectrum and continuum"></canvas>
      <div data-part="help" class="lya-help" hidden><dl data-part="keys"></dl>
        <p>Click the plot, then scroll to zoom (Shift: in flux). Drag in the bottom strip to choose a range. Double-click
        a knot to snap it to the median. Labels: purple, the quasar's emission; red, the Milky Way's absorption; green, airglow.
        Around 1216 Å the continuum should pass above the Milky Way's trough and its wings.</p></div>
      <div data-part="message" class="lya-message" role="alert" hidden></div>
    </div>
    <div class="lya-row lya-quiet"><span data-part="hint"></span><span data-part="readout" class="lya-end"></span></div>
  </div>
</div>
<div class="lya-row">
  <input data-part="note" type="text" maxlength="10000" placeholder="Note on this object" class="lya-grow">
  <span class="lya-group"><button data-part="reset" title="Back to the first guess">Reset</button><button
    data-part="export_fits" title="Download flux, error, mask and continuum">FITS</button><button
    data-part="export_knots" title="Download a linetools knots file">Knots out</button><button
    data-part="import_knots" title="Use a linetools knots file">Knots in</button></span>
  <span class="lya-group"><button data-part="download">Download all fits</button><button data-part="restore">Restore</button></span>
</div>`;

function element(tag, properties) { return Object.assign(document.createElement(tag), properties); }

class Page {
  constructor(model, root) {
    this.root = root;
    root.innerHTML = LAYOUT;
    this.plot = new Plot(this.part("canvas"));
    this.gestures = new Gestures(this);
    this.link = new Link(model, { onMessage: (...received) => this.receive(...received), onChange: () => this.showStatus() });
    this.wire();
    this.setMode("knots");
    this.setSmoothing(this.plot.smoothing);
    this.request("hello");
  }

  part(name) { return this.root.querySelector(`[data-part="${name}"]`); }

  wire() {
    const on = (name, event, action) => this.part(name).addEventListener(event, ({ target }) => action(target));
    for (const op of ["undo", "redo", "reset", "save", "keep_mine", "take_saved"]) on(op, "click", () => this.edit(op));
    for (const op of ["previous", "next"]) on(op, "click", () => this.request(op));
    for (const op of ["download", "export_fits", "export_knots"]) on(op, "click", () => this.download(op));
    for (const op of ["restore", "import_knots"]) on(op, "click", () => this.upload(op));
    for (const button of this.root.querySelectorAll("[data-mode]")) button.onclick = () => this.setMode(button.dataset.mode);
    on("accept", "click", () => this.decide("accepted"));
    on("reject", "click", () => this.decide("rejected"));
    on("all", "click", () => this.plot.showAll());
    on("toggle-help", "click", () => this.toggleHelp());
    on("help", "click", () => this.toggleHelp());
    on("smoothing", "input", (input) => this.setSmoothing(+input.value));
    on("labels", "change", (input) => ((this.plot.labels = input.checked), this.plot.redraw()));
    on("bal", "change", (input) => this.edit("set_flags", input.checked, null));
    on("bl_lac", "change", (input) => this.edit("set_flags", null, input.checked));
    on("note", "input", (input) => this.edit("set_note", input.value));
    on("z", "change", (input) => this.setRedshift(input.value.trim().replace(",", ".")));
    for (const [names, meaning] of this.gestures.keys) {
      this.part("keys").append(element("dt", { textContent: names.replaceAll(" ", ", ") }), element("dd", { textContent: meaning }));
    }

    // JupyterLab only respects this attribute on the element that has the focus.
    this.root.addEventListener("focusin", ({ target }) => target.setAttribute("data-lm-suppress-shortcuts", "true"));
    this.root.addEventListener("keydown", (event) => {
      event.stopPropagation();
      if (event.target.type !== "text") this.gestures.key(event);
      else if (event.key === "Enter") this.plot.canvas.focus({ preventScroll: true });
    });
    this.resizing = new ResizeObserver(() => this.plot.redraw());
    this.resizing.observe(this.plot.canvas);
  }

  async request(op, options = {}) {
    const reply = await this.link.ask(op, { id: this.plot.spectrum?.id, ...options });
    if (reply.error !== this.state?.fit?.problem) this.say(reply.error || reply.notice);
    return reply;
  }

  async edit(op, ...args) {
    if (this.link.silent || !this.plot.ready) return { error: true };
    const reply = await this.request(op, { args, edit: true });
    if (reply.error) this.link.ask("hello"); // takes back what was drawn ahead of the kernel
    return reply;
  }

  async decide(state) {
    if (!(await this.edit("set_state", state)).error) this.request("next");
  }

  setRedshift(typed) {
    if (Number.isFinite(+typed)) this.edit("set_redshift", typed ? +typed : null);
    else this.say(`"${typed}" is not a redshift.`);
  }

  setMode(mode) {
    this.gestures.mode = mode;
    this.part("hint").textContent = MODES[mode];
    for (const button of this.root.querySelectorAll("[data-mode]")) button.ariaPressed = button.dataset.mode === mode;
  }

  setSmoothing(width) {
    this.part("smoothing").value = this.plot.smoothing = clamp(width, 1, 51);
    this.part("smoothed").textContent = `${this.plot.smoothing} px`;
    this.plot.redraw();
  }

  toggleHelp() { this.part("help").hidden = !this.part("help").hidden; }

  async toggleGuess() {
    const { buffers } = this.plot.guess ? {} : await this.request("first_guess");
    this.plot.guess = buffers?.length ? { wave: doubles(buffers[0]), flux: doubles(buffers[1]) } : null;
    this.plot.redraw();
  }

  async download(op) {
    const { name, buffers } = await this.request(op);
    if (!name) return;
    const href = URL.createObjectURL(new Blob(buffers));
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    if (op === "download") this.request("downloaded");
  }

  upload(op) {
    const input = element("input", { type: "file" });
    input.onchange = async () => {
      const [file] = input.files;
      if (file.size > MAX_UPLOAD) this.say(`${file.name} is over 8 MB. Copy it to the server and use FitQueue.restore().`);
      else this.request(op, { buffers: [await file.arrayBuffer()], edit: true });
    };
    input.click();
  }

  say(words) {
    if (!words) return;
    Object.assign(this.part("message"), { textContent: words, hidden: false });
    clearTimeout(this.saying);
    if (this.state?.fit) this.saying = setTimeout(() => (this.part("message").hidden = true), 8000);
  }

  receive(message, buffers) {
    const [wave, flux, sigma] = buffers.map(doubles);
    if (message.kind === "spectrum") {
      if (message.id !== this.plot.spectrum?.id) this.part("message").hidden = this.fresh = true;
      this.gestures.drag = null;
      this.plot.setSpectrum({ ...message, wave, flux, sigma });
      this.part("name").textContent = message.name;
      this.part("simulated").hidden = !message.simulated;
      return;
    }
    this.state = message;
    this.showQueue(message);
    this.plot.setFit(message.fit, { wave, flux, sigma });
    // A drag that began before this update goes on with the same knot.
    const { drag } = this.gestures;
    if (drag?.kind === "knot" && (drag.knot = message.fit?.knots.findIndex(([w]) => w === drag.from) ?? -1) < 0) this.gestures.drag = null;
    if (message.fit) this.showFit(message.fit);
    this.showStatus();
  }

  showFit(fit) {
    Object.assign(this.part("state"), { textContent: fit.state, className: `lya-pill lya-${fit.state}` });
    for (const flag of ["bal", "bl_lac"]) this.part(flag).checked = fit[flag];
    for (const step of ["undo", "redo"]) this.part(step).disabled = !fit[step];
    for (const field of ["z", "note"]) {
      if (this.fresh || document.activeElement !== this.part(field)) this.part(field).value = fit[field] ?? "";
    }
    this.fresh = false;
    this.part("problem").hidden = !fit.problem;
    this.part("problem-text").textContent = `Not saved. ${fit.problem}${fit.conflict ? " Whichever you choose, the other is kept in the set-aside folder." : ""}`;
    this.part("save").hidden = fit.conflict;
    this.part("keep_mine").hidden = this.part("take_saved").hidden = !fit.conflict;
  }

  showQueue({ queue, position, notices, not_downloaded: behind }) {
    const list = this.part("queue"), key = JSON.stringify([queue, position]);
    if (key !== this.queueKey) {
      this.queueKey = key;
      list.replaceChildren(...queue.map(([name, state], index) => element("div", {
        textContent: name, title: `${name}: ${state}`, className: `lya-${state}`, role: "option", ariaSelected: index === position,
        onclick: () => this.request("go_to", { args: [index] }),
      })));
      const top = list.children[position]?.offsetTop ?? 0;
      list.scrollTop = clamp(list.scrollTop, top + 50 - list.clientHeight, top - 25);
    }
    const decided = queue.filter(([, state]) => ["accepted", "rejected"].includes(state)).length;
    this.part("progress").textContent = `${decided} of ${queue.length} decided`;
    Object.assign(this.part("notices"), { textContent: notices.join("\n"), hidden: !notices.length });
    const advice = behind ? `${behind} ${behind > 1 ? "objects have" : "object has"} edits that you have not downloaded.` : "Nothing is waiting to be downloaded.";
    Object.assign(this.part("binder"), { textContent: `Binder's disk is temporary: fits last only until this server stops. ${advice}`, hidden: behind === null });
    this.part("binder").classList.toggle("lya-calm", !behind);
  }

  showStatus() {
    const { silent, pendingEdits } = this.link, { unsaved = [], fit, folder = "" } = this.state ?? {};
    const lost = pendingEdits ? "Your last edit has not been saved yet." : "Every earlier edit is saved.";
    const dead = `The kernel is not answering, so editing is paused. ${unsaved.length ? "" : lost} If it was restarted, run the notebook again.`;
    let status = fit?.stored ? "Saved" : "No edits";
    if (pendingEdits) status = "Saving…";
    if (unsaved.length) status = `Not saved: ${unsaved.join(", ")}`;
    if (silent) status = "No kernel";
    if (status + dead === this.statusKey) return;
    this.statusKey = status + dead;
    Object.assign(this.part("dead"), { hidden: !silent, textContent: dead });
    Object.assign(this.part("status"), { textContent: status, title: folder });
    this.part("status").classList.toggle("lya-alarm", silent || unsaved.length > 0);
    this.root.classList.toggle("lya-silent", silent);
    this.part("note").readOnly = this.part("z").readOnly = silent;
  }
}

export default {
  render({ model, el }) {
    const page = new Page(model, el.appendChild(element("div", { className: "lya-editor tex2jax_ignore mathjax_ignore" })));
    return () => {
      page.link.close();
      page.resizing.disconnect();
    };
  },
};
