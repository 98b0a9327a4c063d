// The two fields that are typed in. Each follows the kernel, unless it holds typing that the kernel has yet to take.

const DECIMAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

class Fields {
  constructor(page) {
    Object.assign(this, { page, z: page.part("z"), note: page.part("note"), notesOnTheirWay: 0, mistyped: null, typing: false });
    this.note.oninput = () => this.sendNote();
    this.z.oninput = () => (this.typing = true);
    this.z.onblur = () => this.typing && (this.sendingRedshift = this.sendRedshift());
  }

  // The kernel is told which text this replaces, so that it can refuse if another tab has changed that.
  async sendNote() {
    const replaced = this.lastNote;
    this.lastNote = this.note.value;
    this.notesOnTheirWay++;
    await this.page.edit("set_note", this.note.value, replaced);
    this.notesOnTheirWay--;
    this.show();
  }

  async sendRedshift() {
    const typed = this.z.value.trim().replace(",", "."), { spectrum } = this.page.plot;
    const { error } = typed && !DECIMAL.test(typed) ? { error: `"${typed}" is not a redshift.` } : await this.page.edit("set_redshift", typed ? +typed : null);
    this.typing = false;
    if (error) this.page.say(error);
    if (this.page.plot.spectrum === spectrum) this.mistyped = error || null;
    this.show();
  }

  // Whether the redshift in the field is the one that is saved.
  async settle() {
    this.z.blur();
    if (!this.page.keys.inUse) this.page.keys.take();
    await this.sendingRedshift;
    if (this.mistyped) this.page.say(`Nothing was decided: ${this.mistyped} Correct it, or press Escape.`);
    return !this.mistyped;
  }

  revert() {
    [this.mistyped, this.typing] = [null, false];
    this.show();
  }

  show(isNewObject = false) {
    const { fit } = this.page.plot;
    if (isNewObject) [this.mistyped, this.typing] = [null, false];
    if (!this.typing && !this.mistyped) this.put(this.z, fit && fit.z !== null ? String(+fit.z.toFixed(6)) : "");
    if (isNewObject || !this.notesOnTheirWay) this.put(this.note, (this.lastNote = fit?.note ?? ""));
    this.z.setAttribute("aria-invalid", Boolean(this.mistyped));
  }

  put(field, text) {
    if (field.value !== text) field.value = text; // setting it moves the cursor
  }
}
