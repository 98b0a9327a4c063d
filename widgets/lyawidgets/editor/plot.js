// The canvas: spectrum and knots, residuals with their histogram, and the overview strip.

const HEIGHT = 590;
const MAX_PULL = 4.5;
const BLUE = "#1f86c9", RED = "#d55e00", GREEN = "#009e73", ORANGE = "#e69f00", PURPLE = "#a05eb5";

// A rectangle of the canvas with the ranges that it shows.
class Panel {
  constructor(left, top, right, bottom, xRange, yRange) {
    Object.assign(this, { left, top, right, bottom, xRange, yRange, width: right - left, height: bottom - top });
  }
  x(wave) { return this.left + ((wave - this.xRange[0]) / (this.xRange[1] - this.xRange[0])) * this.width; }
  y(flux) { return clamp(this.bottom - ((flux - this.yRange[0]) / (this.yRange[1] - this.yRange[0])) * this.height, -1e4, 1e4); }
  wave(x) { return this.xRange[0] + ((x - this.left) / this.width) * (this.xRange[1] - this.xRange[0]); }
  flux(y) { return this.yRange[0] + ((this.bottom - y) / this.height) * (this.yRange[1] - this.yRange[0]); }
  holds({ x, y }) { return x >= this.left && x <= this.right && y >= this.top && y <= this.bottom; }
}

class Plot {
  constructor(canvas) {
    Object.assign(this, { canvas, context: canvas.getContext("2d"), smoothing: 7, labels: true, yRange: null });
    canvas.style.height = `${HEIGHT}px`;
  }

  get ready() { return Boolean(this.spectrum && this.fit); }
  get extent() { return [this.spectrum.wave[0], this.spectrum.wave.at(-1)]; }

  setSpectrum(spectrum) {
    const same = this.spectrum?.id === spectrum.id;
    Object.assign(this, { spectrum, fit: null, smoothedFor: null, guess: null });
    this.raw = spectrum.flux.map((flux, i) => (spectrum.sigma[i] > 0 ? flux : NaN));
    if (!same) this.showAll();
  }

  setFit(fit, curve) {
    Object.assign(this, { fit, curve, band: curve });
    this.redraw();
  }

  showAll() {
    this.yRange = null;
    this.setRange(...this.extent);
  }

  setRange(low, high) {
    const [start, end] = this.extent;
    const margin = (end - start) * 0.01;
    const width = clamp(high - low, ((end - start) / this.spectrum.wave.length) * 8, end - start + 2 * margin);
    const left = clamp((low + high - width) / 2, start - margin, end + margin - width);
    this.xRange = [left, left + width];
    this.automaticY = null;
    this.redraw();
  }

  zoom(factor, centre) { this.setRange(...this.xRange.map((end) => centre + (end - centre) * factor)); }
  pan(shift) { this.setRange(...this.xRange.map((end) => end + shift)); }

  zoomY(factor, centre) {
    this.yRange = this.main.yRange.map((end) => centre + (end - centre) * factor);
    this.redraw();
  }

  knotAt({ x, y }) {
    const distances = this.fit.knots.map(([wave, flux]) => Math.hypot(this.main.x(wave) - x, this.main.y(flux) - y));
    const nearest = Math.min(...distances);
    return nearest < 9 ? distances.indexOf(nearest) : null;
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  draw() {
    const { canvas, context: c } = this;
    const width = canvas.clientWidth, scale = devicePixelRatio;
    [canvas.width, canvas.height] = [width * scale, HEIGHT * scale];
    if (!this.ready || width < 200) return;
    c.scale(scale, scale);
    this.ink = getComputedStyle(canvas).color;
    c.font = "11px system-ui, sans-serif";

    const key = JSON.stringify([this.smoothing, this.fit.masks]);
    if (key !== this.smoothedFor) [this.smoothed, this.smoothedFor] = [smooth(this.spectrum, this.fit.masks, this.smoothing), key];
    this.pixels = visibleRange(this.spectrum.wave, this.xRange);
    // The limits hold still between zooms, so that the plot does not jump under a knot.
    this.automaticY ??= this.fluxLimits(this.xRange);
    const [left, right] = [58, width - 62];
    this.main = new Panel(left, 36, right, 392, this.xRange, this.yRange ?? this.automaticY);
    this.lower = new Panel(left, 398, right, 498, this.xRange, [-MAX_PULL, MAX_PULL]);
    this.overview = new Panel(left, 542, right, HEIGHT - 2, this.extent, this.fluxLimits(this.extent));
    this.within(this.main, (panel) => this.drawSpectrum(panel));
    this.drawResiduals(this.lower);
    this.within(this.overview, (panel) => this.drawOverview(panel));
    this.drawAxes();
    canvas.dispatchEvent(new CustomEvent("drawn", { detail: this }));
  }

  fluxLimits(range) {
    const curve = quantile(this.curve.flux, visibleRange(this.curve.wave, range), 1);
    const top = 1.18 * Math.max(curve, quantile(this.smoothed.flux, visibleRange(this.spectrum.wave, range), 0.97)) || 1;
    return [-0.06 * Math.abs(top), Math.abs(top)];
  }

  within(panel, paint) {
    const c = this.context;
    c.save();
    c.beginPath();
    c.rect(panel.left, panel.top, panel.width, panel.height);
    c.clip();
    paint(panel);
    c.restore();
    this.stroke(this.ink, 0.35, 1, () => c.rect(panel.left + 0.5, panel.top + 0.5, panel.width, panel.height));
  }

  stroke(colour, alpha, lineWidth, path, dash = []) {
    const c = this.context;
    Object.assign(c, { strokeStyle: colour, globalAlpha: alpha, lineWidth, lineJoin: "bevel" });
    c.setLineDash(dash);
    c.beginPath();
    path();
    c.stroke();
    c.globalAlpha = 1;
  }

  rule(x0, y0, x1, y1, colour, alpha, dash) {
    this.stroke(colour, alpha, 1, () => (this.context.moveTo(x0, y0), this.context.lineTo(x1, y1)), dash);
  }

  shade(panel, low, high, colour, alpha) {
    Object.assign(this.context, { fillStyle: colour, globalAlpha: alpha });
    this.context.fillRect(panel.x(low), panel.top, panel.x(high) - panel.x(low), panel.height);
    this.context.globalAlpha = 1;
  }

  text(words, x, y, align = "center", colour = this.ink, angle = 0) {
    const c = this.context;
    c.save();
    Object.assign(c, { fillStyle: colour, textAlign: align, textBaseline: "middle", globalAlpha: 0.85 });
    c.translate(x, y);
    c.rotate(angle);
    c.fillText(words, 0, 0);
    c.restore();
  }

  // Each pixel as a step where there is room; else each screen column's least and greatest value.
  trace(panel, values, [first, last], colour, alpha) {
    const c = this.context, wave = this.spectrum.wave;
    if (last - first < 1.5 * panel.width) {
      return this.stroke(colour, alpha, 1, () => {
        for (let i = first; i < last; i++) {
          if (Number.isNaN(values[i])) continue;
          const half = Math.min(wave[i] - (wave[i - 1] ?? -Infinity), (wave[i + 1] ?? Infinity) - wave[i]) / 2;
          const joined = i > first && !Number.isNaN(values[i - 1]) && wave[i] - wave[i - 1] < 3 * half;
          c[joined ? "lineTo" : "moveTo"](panel.x(wave[i] - half), panel.y(values[i]));
          c.lineTo(panel.x(wave[i] + half), panel.y(values[i]));
        }
      });
    }
    Object.assign(c, { fillStyle: colour, globalAlpha: alpha });
    for (let x = panel.left, i = first; x < panel.right; x++) {
      let low = Infinity, high = -Infinity;
      const end = panel.wave(x + 1), start = i;
      while (i < last && wave[i] < end) i++;
      for (let j = Math.max(start - 1, 0); j < i && i > start; j++) {
        if (values[j] < low) low = values[j];
        if (values[j] > high) high = values[j];
      }
      if (low <= high) c.fillRect(x, panel.y(high), 1, Math.max(panel.y(low) - panel.y(high), 1));
    }
    c.globalAlpha = 1;
  }

  line(panel, { wave, flux }, colour, lineWidth, dash) {
    const [first, last] = visibleRange(wave, panel.xRange);
    this.stroke(colour, 1, lineWidth, () => {
      for (let i = first; i < last; i++) this.context.lineTo(panel.x(wave[i]), panel.y(flux[i]));
    }, dash);
  }

  drawSpectrum(panel) {
    const c = this.context;
    for (const [low, high] of this.fit.masks) this.shade(panel, low, high, RED, 0.16);
    if (this.labels) this.drawLabels(panel);
    this.rule(panel.left, panel.y(0), panel.right, panel.y(0), this.ink, 0.25);
    this.trace(panel, this.raw, this.pixels, this.ink, 0.16);
    this.trace(panel, this.smoothed.sigma, this.pixels, ORANGE, 0.7);
    this.trace(panel, this.smoothed.flux, this.pixels, this.ink, 0.6);

    const { wave, flux, sigma } = this.band;
    const [first, last] = visibleRange(wave, this.xRange);
    Object.assign(c, { fillStyle: BLUE, globalAlpha: this.curve === this.band ? 0.3 : 0 });
    c.beginPath();
    for (let i = first; i < last; i++) c.lineTo(panel.x(wave[i]), panel.y(flux[i] + sigma[i]));
    for (let i = last - 1; i >= first; i--) c.lineTo(panel.x(wave[i]), panel.y(flux[i] - sigma[i]));
    c.fill();
    if (this.guess) this.line(panel, this.guess, GREEN, 1.5, [5, 4]);
    this.line(panel, this.curve, BLUE, 1.8);

    const crowded = this.fit.knots.filter(([w]) => w > this.xRange[0] && w < this.xRange[1]).length > panel.width / 12;
    this.fit.knots.forEach(([w, f], index) => {
      const active = index === this.activeKnot;
      c.fillStyle = active ? RED : "white";
      this.stroke(active ? RED : BLUE, 1, 1.5, () => {
        c.arc(panel.x(w), panel.y(f), active ? 5.5 : crowded ? 2.6 : 4, 0, 2 * Math.PI);
        c.fill();
      });
    });
    if (this.selection) this.shade(panel, ...this.selection, BLUE, 0.15);
  }

  drawLabels(panel) {
    const { emission, galactic, airglow } = this.spectrum.lines;
    const row = (lines, colour, y, tick) => {
      let free = panel.left;
      for (const [name, wave] of lines) {
        const x = panel.x(wave), half = this.context.measureText(name).width / 2 + 3;
        this.rule(x, tick[0], x, tick[1], colour, 0.55, [2, 3]);
        if (x - half < free) continue;
        this.text(name, x, y, "center", colour);
        free = x + half;
      }
    };
    for (const [low, high] of Object.values(airglow)) this.shade(panel, low, high, GREEN, 0.1);
    row(Object.entries(airglow).map(([name, [low, high]]) => [`⊕ ${name}`, (low + high) / 2]), GREEN, panel.top + 24, [0, 0]);
    if (this.fit.z !== null) row(emission.map(([name, wave]) => [name, wave * (1 + this.fit.z)]), PURPLE, panel.top + 9, [panel.top + 17, panel.bottom]);
    row(galactic, RED, panel.bottom - 8, [panel.bottom - 30, panel.bottom - 15]);
  }

  drawResiduals(panel) {
    const c = this.context;
    const pulls = residuals(this.spectrum.wave, this.smoothed, this.curve, this.pixels);
    this.within(panel, () => {
      this.trace(panel, pulls, this.pixels, this.ink, 0.45);
      for (const level of [-2, -1, 0, 1, 2]) this.rule(panel.left, panel.y(level), panel.right, panel.y(level), BLUE, 0.9, [[], [6, 3], [2, 3]][Math.abs(level)]);
    });
    const bins = 36, step = (2 * MAX_PULL) / bins, counts = new Array(bins).fill(0);
    for (let i = this.pixels[0]; i < this.pixels[1]; i++) if (Math.abs(pulls[i]) < MAX_PULL) counts[Math.floor((pulls[i] + MAX_PULL) / step)]++;
    const gaussianPeak = (counts.reduce((a, b) => a + b) * step) / Math.sqrt(2 * Math.PI);
    const length = 52 / Math.max(...counts, gaussianPeak, 1);
    Object.assign(c, { fillStyle: this.ink, globalAlpha: 0.35 });
    counts.forEach((count, bin) => c.fillRect(panel.right + 4, panel.y((bin + 1) * step - MAX_PULL), count * length, panel.height / bins));
    this.stroke(BLUE, 1, 1.2, () => {
      for (let pull = -MAX_PULL; pull <= MAX_PULL; pull += 0.1) c.lineTo(panel.right + 4 + gaussianPeak * length * Math.exp(-pull * pull / 2), panel.y(pull));
    });
  }

  drawOverview(panel) {
    this.trace(panel, this.smoothed.flux, [0, this.spectrum.wave.length], this.ink, 0.35);
    this.line(panel, this.curve, BLUE, 1);
    this.shade(panel, ...this.xRange, BLUE, 0.16);
    for (const end of this.xRange) this.rule(panel.x(end), panel.top, panel.x(end), panel.bottom, BLUE, 1);
  }

  drawAxes() {
    const { main, lower } = this, middle = (main.left + main.right) / 2;
    const waveAxis = (stretch, y, outward, title) => {
      for (const tick of ticks(this.xRange[0] / stretch, this.xRange[1] / stretch, main.width / 70)) {
        const x = main.x(tick * stretch);
        this.rule(x, y, x, y + 4 * outward, this.ink, 0.6);
        this.text(tick, x, y + 12 * outward);
      }
      this.text(title, middle, y + 28 * outward);
    };
    waveAxis(1, lower.bottom, +1, "observed wavelength (Å)");
    if (this.fit.z !== null) waveAxis(1 + this.fit.z, main.top, -1, "rest wavelength (Å)");
    const { unit, label } = this.spectrum;
    for (const tick of ticks(main.yRange[0] / unit, main.yRange[1] / unit, 8)) {
      this.rule(main.left - 4, main.y(tick * unit), main.left, main.y(tick * unit), this.ink, 0.6);
      this.text(tick, main.left - 7, main.y(tick * unit), "right");
    }
    for (const level of [-2, 0, 2]) this.text(level ? `${level}σ` : "0", lower.left - 7, lower.y(level), "right");
    this.text(label, 10, (main.top + main.bottom) / 2, "center", this.ink, -Math.PI / 2);
    this.text("residual", 10, lower.y(0), "center", this.ink, -Math.PI / 2);
  }
}
