// Sends files in pieces, since Jupyter closes the connection on a message of 10 MB.
const PIECE = 2 ** 21;
const HEARTBEAT = 1000; // ms

export default {
  render({ model, el }) {
    el.innerHTML = `<label class="jupyter-button widget-button" style="width: auto; display: inline-block; cursor: pointer">
      <span>Upload spectra or a catalogue…</span><input type="file" multiple hidden></label>`;
    const [caption, input] = [el.querySelector("span"), el.querySelector("input")];
    const idle = caption.textContent;
    const send = (message, buffers) => new Promise((resolve) => {
      const ticket = Math.random();
      const answered = ({ to, ok }) => to === ticket && (model.off("msg:custom", answered), resolve(ok));
      model.on("msg:custom", answered);
      model.send({ ...message, ticket }, undefined, buffers);
    });
    let busy = false;
    input.onchange = async () => {
      busy = true;
      await send({ op: "begin" });
      for (const file of input.files) {
        let [start, ok] = [0, true];
        do {
          caption.textContent = `${file.name}: ${Math.round((100 * start) / (file.size || 1))}%`;
          ok = await send({ op: "piece", name: file.name, size: file.size, start }, [await file.slice(start, start + PIECE).arrayBuffer()]);
        } while (ok && (start += PIECE) < file.size);
      }
      caption.textContent = "Reading…";
      await send({ op: "look" });
      [caption.textContent, input.value, busy] = [idle, "", false];
    };
    // One look at a time, so that a dead kernel is asked only once.
    let looking = false;
    const timer = setInterval(async () => {
      if (busy || looking || document.hidden) return;
      looking = true;
      await send({ op: "look" }).catch(() => {});
      looking = false;
    }, HEARTBEAT);
    return () => clearInterval(timer);
  },
};
