// The line to the kernel. Every request is answered, so silence means that edits are not being saved.

const PATIENCE = 3000; // ms
const HEARTBEAT = 1000;

class Link {
  constructor(model, { onMessage, onChange, onTrouble, mayLook }) {
    this.model = model;
    this.onChange = onChange;
    this.onTrouble = onTrouble;
    this.mayLook = mayLook;
    this.lastBusy = -Infinity;
    this.lastLook = 0;
    this.prefix = Math.random().toString(36).slice(2); // other views of this editor hear the replies too
    this.count = 0;
    this.waiting = new Map();
    this.silent = false;
    this.listener = (message, buffers = []) => {
      const request = this.waiting.get(message.to);
      this.heard ||= message.kind === "state";
      if (message.kind === "busy") this.lastBusy = performance.now();
      if (message.kind !== "reply") onMessage(message, buffers);
      if (!request) return;
      this.waiting.delete(message.to);
      // Messages arrive in order, so any older request was lost on the way.
      for (const [ticket, older] of this.waiting) {
        if (older.number > request.number) continue;
        this.waiting.delete(ticket);
        older.resolve({ error: older.edit && "An edit was lost while the connection was down. Please make it again." });
      }
      request.resolve({ ...message, buffers });
      this.check();
    };
    model.on("msg:custom", this.listener);
    this.timer = setInterval(() => this.tick(), 500);
  }

  get pendingEdits() {
    return [...this.waiting.values()].filter((request) => request.edit).length;
  }

  ask(op, { id, args = [], buffers = [], edit = false } = {}) {
    const number = ++this.count;
    const ticket = `${this.prefix}-${number}`;
    return new Promise((resolve) => {
      this.waiting.set(ticket, { resolve, edit, number, since: performance.now() });
      try {
        this.model.send({ op, id, args, ticket }, undefined, buffers);
      } catch {
        // A dead kernel refuses the message; the request stays unanswered, which the page shows.
      }
      if (edit) this.onChange();
    });
  }

  // At each ping the kernel also looks for what others have changed.
  tick() {
    if (!document.hidden && this.waiting.size < 100 && this.mayLook() && performance.now() - this.lastLook > HEARTBEAT) {
      this.lastLook = performance.now();
      this.ask(this.heard ? "ping" : "hello").then(({ error }) => this.onTrouble(error));
    }
    this.check();
  }

  // A kernel that is at a long job says so each second.
  check() {
    const oldest = this.waiting.values().next().value, now = performance.now();
    this.silent = Boolean(oldest) && now - Math.max(oldest.since, this.lastBusy) > PATIENCE;
    this.busy = Boolean(oldest) && this.lastBusy > oldest.since;
    this.onChange();
  }

  close() {
    clearInterval(this.timer);
    this.model.off("msg:custom", this.listener);
  }
}

const doubles = (view) => new Float64Array(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));

function curveFrom(buffers) {
  const [wave, flux, sigma] = buffers.map(doubles);
  return { wave, flux, sigma };
}
