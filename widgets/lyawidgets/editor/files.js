// Files on their way between the browser and the kernel.

const MAX_UPLOAD = 8 * 2 ** 20; // Jupyter closes the connection on a message of 10 MB

class Files {
  constructor(page) {
    this.page = page;
  }

  offer(name, pieces) {
    const href = URL.createObjectURL(new Blob(pieces));
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  choose(use) {
    const input = element("input", { type: "file" });
    input.onchange = () => {
      const [file] = input.files;
      if (file.size > MAX_UPLOAD) this.page.say(`${file.name} is over 8 MB. Copy it to the server and use FitQueue.restore().`);
      else use(file);
    };
    input.click();
  }

  async download(op, id) {
    const { name, buffers } = await this.page.request(op, { id });
    if (name) this.offer(name, buffers);
    if (name && op === "download") this.page.request("downloaded");
  }

  async exportAll() {
    const { page } = this, pieces = [];
    if (this.exporting) return;
    this.exporting = true;
    page.say("Exporting…");
    const { name, size = 0 } = await page.request("export_all");
    let start = 0;
    while (start < size) {
      const [piece] = (await page.request("piece", { args: [start] })).buffers ?? [];
      if (!piece?.byteLength) break;
      pieces.push(piece);
      start += piece.byteLength;
    }
    this.exporting = false;
    if (!name || start < size) return;
    this.offer(name, pieces);
    page.request("downloaded");
    page.say(`Wrote ${name} (${(size / 1e6).toFixed(1)} MB) beside the folder of fits, and sent it to your downloads.`);
  }

  importKnots() {
    const { id } = this.page.plot.spectrum;
    this.choose(async (file) => this.page.request("import_knots", { id, buffers: [await file.arrayBuffer()], edit: true }));
  }

  // Other work on the same objects is replaced only once the person has seen their names.
  async restore(file, replace = false) {
    const { page } = this;
    const { count, differing = [] } = await page.request("restore", { args: [replace], buffers: [await file.arrayBuffer()], edit: true });
    if (count) page.say(`Restored ${count} ${count > 1 ? "fits" : "fit"}.`);
    page.part("question").hidden = !differing.length;
    page.part("question-text").textContent = `The download differs from the fits here of ${differing.join(", ")}, which may be newer.`;
    page.part("replace").onclick = () => this.restore(file, true);
    page.part("keep").onclick = () => (page.part("question").hidden = true);
  }
}
