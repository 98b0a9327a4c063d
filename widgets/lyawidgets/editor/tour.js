// Where in the spectrum the person is: all of it, a panel, a doubtful place, or a range of their own.

const WHOLE = "whole spectrum";
const OWN_RANGE = "zoomed";
const DOUBT_VIEW = 4; // times the width of a doubtful place

class Tour {
  constructor(page) {
    Object.assign(this, { page, plot: page.plot, menu: page.part("panel"), view: { name: WHOLE }, visited: [] });
    this.menu.onchange = () => this.show(this.menu.value);
    this.plot.canvas.addEventListener("drawn", () => this.notice());
  }

  // Each is [name, low, high].
  get panels() { return [[WHOLE, ...this.plot.extent], ...this.plot.fit.panels]; }
  get stretch() { return 1 + (this.plot.fit.z ?? 0); }

  // The view that the next object opens at is kept in the rest frame.
  remember(name) {
    const [low, high] = this.plot.xRange;
    this.view = { name, observed: [low, high], rest: this.plot.fit.z === null ? null : [low / this.stretch, high / this.stretch] };
  }

  moveTo(low, high) {
    Object.assign(this.plot, { yRange: null, doubt: null, selected: [] });
    this.plot.setRange(low, high);
    this.range = this.plot.xRange;
    this.page.hint();
  }

  show(name) {
    const [, low, high] = this.panels.find((panel) => panel[0] === name), margin = 0.02 * (high - low);
    this.moveTo(low - margin, high + margin);
    this.remember(name);
  }

  notice() {
    if (this.plot.xRange !== this.range) {
      this.range = this.plot.xRange;
      this.remember(OWN_RANGE);
    }
    const names = this.panels.map(([name]) => name);
    if (names.join() !== this.listed) {
      this.listed = names.join();
      this.menu.replaceChildren(...names.map((name) => new Option(name)), Object.assign(new Option(OWN_RANGE), { hidden: true }));
    }
    this.menu.value = this.plot.doubt || !names.includes(this.view.name) ? OWN_RANGE : this.view.name;
  }

  // A new spectrum opens where the last one was left, if it reaches there.
  resume() {
    const { name, rest, observed } = this.view, [start, end] = this.plot.extent;
    this.visited = [];
    if (this.panels.some((panel) => panel[0] === name)) return this.show(name);
    const [low, high] = rest && this.plot.fit.z !== null ? rest.map((wave) => wave * this.stretch) : observed;
    const middle = (low + high) / 2, holder = this.panels.findLast(([, from, to]) => from < middle && middle < to);
    if (name === OWN_RANGE && middle > start && middle < end) this.moveTo(low, high);
    else this.show(holder?.[0] ?? WHOLE);
  }

  step(direction) {
    const { panels, plot } = this, middle = (plot.xRange[0] + plot.xRange[1]) / 2;
    const index = plot.doubt || plot.xRange !== this.range ? -1 : panels.findIndex(([name]) => name === this.view.name);
    const holder = Math.max(panels.findLastIndex(([, low]) => low <= middle), 1);
    this.show(panels.at(index < 0 ? holder : (index + direction) % panels.length)[0]);
  }

  // Edits change the ranking, so "next" is the worst place that has not been shown yet.
  async nextDoubt() {
    const { plot } = this, { spectrum } = plot;
    const places = plot.doubts ?? (await this.page.findDoubts());
    if (plot.spectrum !== spectrum || !places) return;
    const place = places.find(([low, high]) => !this.visited.some(([from, to]) => from < (low + high) / 2 && (low + high) / 2 < to));
    if (place) {
      this.visited.push(place);
      return this.showDoubt();
    }
    this.page.say(places.length ? "You have seen every doubtful place of this object." : "It has too few pixels to judge the curve by.");
    this.visited = [];
    this.show(WHOLE);
  }

  previousDoubt() {
    if (this.plot.doubt && this.visited.length > 1) this.visited.pop();
    if (this.visited.length) this.showDoubt();
  }

  showDoubt() {
    const place = this.visited.at(-1), [low, high, doubt] = place, margin = ((DOUBT_VIEW - 1) / 2) * (high - low);
    this.moveTo(low - margin, high + margin);
    this.plot.doubt = place;
    this.page.hint(`Doubt ${this.visited.length}: the shaded part may be ${(100 * doubt).toPrecision(2)}% off`);
  }
}
