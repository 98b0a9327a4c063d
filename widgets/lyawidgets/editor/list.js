// The list of objects: which of them show, in what order, and the steps along it.

const isUndecided = (object) => !["accepted", "rejected"].includes(object.state) || Boolean(object.look_again);
const FILTERS = {
  "all objects": () => true,
  undecided: isUndecided,
  accepted: (object) => object.state === "accepted",
  rejected: (object) => object.state === "rejected",
  "flagged or noted": (object) => marksOf(object).length > 0,
};
const BY_DOUBT = "most doubtful first";
const ORDERS = {
  "in file order": () => 0,
  "by name": (a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }),
  [BY_DOUBT]: (a, b) => (b.doubt ?? -1) - (a.doubt ?? -1),
};

// Each is [the mark, its meaning].
function marksOf({ look_again, outside, bal, bl_lac, note }) {
  const marks = [[look_again, "!", look_again], [outside, "cut", "outside the cuts"], [bal, "BAL", "BAL"], [bl_lac, "Lac", "BL Lac"], [note, "✎", note]];
  return marks.filter(([applies]) => applies).map(([, ...mark]) => mark);
}

class ObjectList {
  constructor(page, preferredOrder) {
    Object.assign(this, { page, objects: [], current: null, heading: null });
    page.part("filter").append(...Object.keys(FILTERS).map((name) => new Option(name)));
    page.part("order").append(...Object.keys(ORDERS).map((name) => new Option(name, name, false, name === preferredOrder)));
    page.part("search").oninput = page.part("filter").onchange = () => this.draw();
    page.part("order").onchange = async () => {
      keepPreference("order", page.part("order").value);
      this.draw();
      if (this.byDoubt) await page.request("rank", { args: [true] });
    };
  }

  get byDoubt() { return this.page.part("order").value === BY_DOUBT; }
  get unranked() { return this.byDoubt ? this.objects.filter((object) => object.doubt === null).length : 0; }
  get sorted() { return [...this.objects].sort(ORDERS[this.page.part("order").value]); }

  matches(object) {
    const plain = (text) => text.toLowerCase().replace(/[\s_]/g, "");
    const found = [object.name, object.note ?? ""].some((text) => plain(text).includes(plain(this.page.part("search").value)));
    return found && FILTERS[this.page.part("filter").value](object);
  }

  // The matching objects before and after the one on show, or the one on its way.
  get around() {
    const { sorted } = this, index = sorted.findIndex(({ id }) => id === (this.heading ?? this.current));
    return [sorted.slice(0, Math.max(index, 0)), sorted.slice(index + 1)].map((objects) => objects.filter((object) => this.matches(object)));
  }

  update(objects, current) {
    Object.assign(this, { objects, current });
    this.draw();
  }

  draw() {
    const { page } = this, box = page.part("queue");
    const decided = this.objects.filter((object) => !isUndecided(object)).length;
    page.part("progress").textContent = this.unranked ? `Ranking: ${this.unranked} to go` : `${decided} of ${this.objects.length} decided`;
    const shown = this.sorted.filter((object) => object.id === this.current || this.matches(object));
    const key = JSON.stringify([shown, this.current, this.byDoubt]);
    if (key === this.drawn) return;
    this.drawn = key;
    box.replaceChildren(...shown.map((object) => this.row(object)));
    const row = box.querySelector("[aria-selected=true]");
    if (row) box.scrollTop = clamp(box.scrollTop, row.offsetTop + row.offsetHeight + 25 - box.clientHeight, row.offsetTop - 25);
  }

  row(object) {
    const row = element("div", { title: `${object.name}: ${object.state}`, className: `lya-${object.state}`, onclick: () => this.goTo(object) });
    row.setAttribute("role", "option");
    row.setAttribute("aria-selected", object.id === this.current);
    const doubt = this.byDoubt && object.doubt ? [[`${Math.round(100 * object.doubt)}%`, "how far off the curve may be"]] : [];
    const marks = [...marksOf(object), ...doubt].map(([textContent, title]) => element("small", { textContent, title }));
    row.append(element("span", { textContent: object.name }), ...marks);
    return row;
  }

  async goTo({ id }) {
    this.heading = id;
    await this.page.expect(this.page.request("go_to", { id }));
    if (this.heading === id) this.heading = null;
  }

  step(direction) {
    const [before, after] = this.around, neighbour = direction > 0 ? after[0] : before.at(-1);
    const otherEnd = direction > 0 ? before[0] : after.at(-1);
    if (neighbour) this.goTo(neighbour);
    else if (otherEnd) this.goTo(otherEnd).then(() => this.page.say(`Round to the ${direction > 0 ? "top" : "bottom"} of the list.`));
  }

  nextUndecided() {
    const [before, after] = this.around, next = [...after, ...before].find(isUndecided);
    if (next) this.goTo(next);
    else this.page.say("No other object in the list is undecided.");
  }

  // Where a verdict leads, and what to say about that. Past the end, it is the first that was passed over.
  afterVerdict() {
    const [before, after] = this.around, left = before.filter(isUndecided);
    if (after.length) return [after[0]];
    if (left.length) return [left[0], `That was the last in the list. This is the first of ${left.length} still undecided.`];
    const elsewhere = this.objects.filter((object) => object.id !== this.current && isUndecided(object)).length;
    return [null, elsewhere ? `That was the last in the list. The filter hides ${elsewhere} undecided.` : `All ${this.objects.length} are decided.`];
  }

  // Enter goes to the first match. Either way the whole list comes back.
  endSearch(go) {
    const search = this.page.part("search"), first = this.sorted.find((object) => this.matches(object));
    if (go && search.value && first) this.goTo(first);
    if (go && !first) this.page.say(`No object matches "${search.value}".`);
    search.value = "";
    this.draw();
  }
}
