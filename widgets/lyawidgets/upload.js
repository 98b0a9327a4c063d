// Sends files in pieces, since Jupyter closes the connection on a message of 10 MB.
const PIECE = 2 ** 21;

export default {
  render({ model, el }) {
    el.innerHTML = `<label class="jupyter-button widget-button" style="width: auto; display: inline-block; cursor: pointer">
      <span>Upload spectra or a catalogue…</span><input type="file" multiple hidden></label>`;
    const [caption, input] = [el.querySelector("span"), el.querySelector("input")];
    const idle = caption.textContent;
    const send = (message, buffers) => new Promise((resolve) => {
      const answered = (reply) => (model.off("msg:custom", answered), resolve(reply.ok));
      model.on("msg:custom", answered);
      model.send(message, undefined, buffers);
    });
    input.onchange = async () => {
      for (const file of input.files) {
        let [start, ok] = [0, true];
        do {
          caption.textContent = `${file.name}: ${Math.round((100 * start) / (file.size || 1))}%`;
          ok = await send({ name: file.name, size: file.size, start }, [await file.slice(start, start + PIECE).arrayBuffer()]);
        } while (ok && (start += PIECE) < file.size);
      }
      caption.textContent = "Reading…";
      await send({ done: true });
      [caption.textContent, input.value] = [idle, ""];
    };
  },
};
