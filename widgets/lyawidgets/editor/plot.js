// The canvas: spectrum and knots, residuals with their histogram, and the overview strip.

const MAX_PULL = 4.5;
const AUTOMATIC = -1; // the smoothing that follows the zoom
const STRONG_LINES = ["O VI", "Si IV", "Mg II", "C III]", "C IV", "Lyα"]; // where labels crowd, the later of these win
const OVERLAYS = { guess: [GREEN, [5, 4]], stored: [PINK, []], lycan: [PURPLE, []] }; // colour and dashes

class Plot {
  constructor(canvas) {
    Object.assign(this, { canvas, pen: new Pen(canvas), backPen: new Pen(element("canvas")), smoothing: AUTOMATIC, shown: {} });
    this.clear();
  }

  get ready() { return Boolean(this.spectrum && this.fit); }
  get extent() { return [this.spectrum.wave[0], this.spectrum.wave.at(-1)]; }

  clear() {
    Object.assign(this, { spectrum: null, fit: null, overlays: {}, doubts: null, doubt: null, selected: [], shift: null });
    this.redraw();
  }

  setSpectrum(spectrum) {
    this.clear();
    Object.assign(this, { spectrum, smoothedFor: null, backdropFor: null, wholeY: null, automaticY: null });
    this.raw = spectrum.flux.map((flux, i) => (spectrum.sigma[i] > 0 ? flux : NaN));
  }

  setCurve(curve) {
    Object.assign(this, { curve, band: curve, doubts: null });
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

  // Knots are known by their wavelengths.
  select(waves) {
    this.selected = (this.fit?.knots ?? []).map(([wave]) => wave).filter((wave) => waves.includes(wave));
    this.redraw();
  }

  knotAt({ x, y }) {
    const distances = this.fit.knots.map(([wave, flux]) => Math.hypot(this.main.x(wave) - x, this.main.y(flux) - y));
    const nearest = Math.min(...distances);
    return nearest < 9 && this.shown.curve ? this.fit.knots[distances.indexOf(nearest)][0] : null;
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  draw() {
    const { canvas, pen } = this, { clientWidth: width, clientHeight: height } = canvas;
    if (width < 200 || height < 120) return; // hidden, as while the theme changes
    pen.begin(width, height, getComputedStyle(canvas).color);
    if (!this.ready) return;
    this.arrange(width, height);

    // An edit changes only what is drawn with the backdrop.
    const key = JSON.stringify([width, height, devicePixelRatio, pen.ink, this.xRange, this.main.yRange, this.smoothedFor, this.shown.labels, this.fit.z]);
    if (key !== this.backdropFor) {
      this.backPen.begin(width, height, pen.ink);
      this.drawBackdrop(this.backPen);
      this.backdropFor = key;
    }
    // The data lie over the curve, so as not to be hidden. The curve comes again, thinly, to show through noise.
    pen.within(this.main, (frame) => this.drawFit(pen, frame));
    pen.context.drawImage(this.backPen.canvas, 0, 0, width, height);
    if (this.shown.curve) pen.within(this.main, (frame) => (pen.line(frame, this.curve, BLUE, 0.8), this.drawKnots(pen, frame)));
    this.drawResiduals(pen, this.lower);
    pen.within(this.overview, (frame) => this.drawOverview(pen, frame));
    canvas.dispatchEvent(new CustomEvent("drawn", { detail: this }));
  }

  arrange(width, height) {
    const [left, right] = [56, width - 52];
    this.pixels = visibleRange(this.spectrum.wave, this.xRange);
    const perColumn = (this.pixels[1] - this.pixels[0]) / (right - left);
    const smoothing = this.smoothing === AUTOMATIC ? Math.round(2 * perColumn) | 1 : this.smoothing;
    const masks = [...this.fit.masks, ...this.fit.airglow], key = JSON.stringify([smoothing, masks]);
    if (key !== this.smoothedFor) [this.smoothed, this.smoothedFor] = [smooth(this.spectrum, masks, smoothing), key];
    // The limits hold still between zooms, so that the plot does not jump under a knot.
    this.automaticY ??= this.fluxLimits(this.xRange);
    this.wholeY ??= this.fluxLimits(this.extent);

    const overviewTop = height - clamp(Math.round(0.08 * height), 26, 56), lowerBottom = overviewTop - 22;
    const lowerTop = lowerBottom - Math.round(0.17 * height);
    this.main = new Frame(left, 20, right, lowerTop - 5, this.xRange, this.yRange ?? this.automaticY);
    this.lower = new Frame(left, lowerTop, right, lowerBottom, this.xRange, [-MAX_PULL, MAX_PULL]);
    this.overview = new Frame(left, overviewTop, right, height - 2, this.extent, this.wholeY);
  }

  // The curve, and the bulk of the flux around it. Deep lines may run out of the frame.
  fluxLimits(range) {
    const points = visibleRange(this.curve.wave, range), pixels = visibleRange(this.spectrum.wave, range);
    const low = Math.min(quantile(this.curve.flux, points, 0), quantile(this.smoothed.flux, pixels, 0.1) ?? Infinity);
    const high = Math.max(quantile(this.curve.flux, points, 1), quantile(this.smoothed.flux, pixels, 0.99) ?? -Infinity);
    const margin = Math.max(3 * (quantile(this.smoothed.sigma, pixels, 0.5) ?? 0), 0.15 * (high - low), 0.12 * Math.abs(low)) || 1;
    return [Math.max(low - 1.5 * margin, Math.min(low, 0) - 0.6 * margin), high + margin];
  }

  drawBackdrop(pen) {
    const { wave } = this.spectrum;
    pen.within(this.main, (frame) => {
      for (const [low, high] of this.fit.masks) pen.shade(frame, low, high, RED, 0.16);
      for (const [low, high] of this.fit.airglow) pen.shade(frame, low, high, GREEN, 0.12);
      pen.rule(frame.left, frame.y(0), frame.right, frame.y(0), pen.ink, 0.25);
      pen.trace(frame, wave, this.raw, pen.ink, 0.12);
      pen.trace(frame, wave, this.smoothed.sigma, ORANGE, 0.7);
      pen.trace(frame, wave, this.smoothed.flux, pen.ink, 0.7);
      if (this.shown.labels) this.drawLabels(pen, frame);
    });
    pen.within(this.overview, (frame) => pen.trace(frame, wave, this.smoothed.flux, pen.ink, 0.35));
    for (const frame of [this.main, this.lower, this.overview]) {
      pen.stroke(pen.ink, 0.35, 1, (c) => c.rect(frame.left + 0.5, frame.top + 0.5, frame.width, frame.height));
    }
    this.drawAxes(pen);
  }

  drawFit(pen, frame) {
    if (this.doubt) pen.shade(frame, this.doubt[0], this.doubt[1], ORANGE, 0.12);
    for (const [name, [colour, dash]] of Object.entries(OVERLAYS)) {
      const other = this.shown[name] && this.overlays[name];
      if (other?.sigma) pen.band(frame, other, colour, 0.18);
      if (other?.wave) pen.line(frame, other, colour, 1.4, dash);
    }
    if (this.range) pen.shade(frame, ...this.range, BLUE, 0.15);
    if (!this.shown.curve) return;
    if (this.curve === this.band) pen.band(frame, this.band, BLUE, 0.22);
    pen.line(frame, this.curve, BLUE, 1.6);
  }

  // Open rings, through which the data show. Crowded ones shrink to beads on the curve.
  drawKnots(pen, frame) {
    const points = this.fit.knots.map(([wave, flux]) => {
      const [byWave, byFlux] = this.shift && this.selected.includes(wave) ? this.shift : [0, 0];
      return { x: frame.x(wave + byWave), y: frame.y(flux + byFlux), marked: wave === this.hovered || this.selected.includes(wave) };
    });
    points.forEach(({ x, y, marked }, index) => {
      if (x < frame.left - 9 || x > frame.right + 9) return;
      const room = Math.min(...[points[index - 1], points[index + 1]].map((other) => (other ? Math.hypot(other.x - x, other.y - y) : Infinity)));
      pen.stroke(marked ? RED : BLUE, 1, marked ? 2 : 1.2, (c) => c.arc(x, y, marked ? 6 : clamp(room / 4, 1, 4.5), 0, 2 * Math.PI));
    });
  }

  drawLabels(pen, frame) {
    const { emission, galactic, airglow } = this.spectrum.lines;
    const row = (lines, colour, y, tick) => {
      const taken = [];
      for (const [name, wave] of [...lines].sort(([a], [b]) => STRONG_LINES.indexOf(b) - STRONG_LINES.indexOf(a))) {
        const x = frame.x(wave), half = pen.context.measureText(name).width / 2 + 3;
        pen.rule(x, tick[0], x, tick[1], colour, 0.55, [2, 3]);
        if (x - half < frame.left || x + half > frame.right || taken.some(([low, high]) => x + half > low && x - half < high)) continue;
        pen.text(name, x, y, "center", colour);
        taken.push([x - half, x + half]);
      }
    };
    row(Object.entries(airglow).map(([name, [low, high]]) => [`⊕ ${name}`, (low + high) / 2]), GREEN, frame.top + 22, [0, 0]);
    if (this.fit.z !== null) row(emission.map(([name, wave]) => [name, wave * (1 + this.fit.z)]), PURPLE, frame.top + 9, [frame.top + 17, frame.bottom]);
    row(galactic, RED, frame.bottom - 8, [frame.bottom - 30, frame.bottom - 15]);
  }

  drawResiduals(pen, frame) {
    const pulls = residuals(this.spectrum.wave, this.smoothed, this.curve, this.pixels);
    pen.within(frame, () => {
      const edge = 0.96 * MAX_PULL; // what is off the scale runs along it
      pen.trace(frame, this.spectrum.wave, pulls.map((pull) => clamp(pull, -edge, edge)), pen.ink, 0.45);
      for (const level of [-2, -1, 0, 1, 2]) pen.rule(frame.left, frame.y(level), frame.right, frame.y(level), BLUE, 0.9, [[], [6, 3], [2, 3]][Math.abs(level)]);
    });
    const bins = 24, step = (2 * MAX_PULL) / bins, counts = new Array(bins).fill(0);
    for (let i = this.pixels[0]; i < this.pixels[1]; i++) if (Math.abs(pulls[i]) < MAX_PULL) counts[Math.floor((pulls[i] + MAX_PULL) / step)]++;
    const gaussianPeak = (counts.reduce((a, b) => a + b) * step) / Math.sqrt(2 * Math.PI);
    const length = 44 / Math.max(...counts, gaussianPeak, 1);
    counts.forEach((count, bin) => pen.box(frame.right + 4, frame.y((bin + 1) * step - MAX_PULL), count * length, frame.height / bins, pen.ink, 0.35));
    pen.stroke(BLUE, 1, 1.2, (c) => {
      for (let pull = -MAX_PULL; pull <= MAX_PULL; pull += 0.1) c.lineTo(frame.right + 4 + gaussianPeak * length * Math.exp(-pull * pull / 2), frame.y(pull));
    });
  }

  drawOverview(pen, frame) {
    pen.line(frame, this.curve, BLUE, 1);
    pen.shade(frame, ...this.xRange, BLUE, 0.16);
    for (const end of this.xRange) pen.rule(frame.x(end), frame.top, frame.x(end), frame.bottom, BLUE, 1);
    for (const [low, high] of this.doubts ?? []) pen.box(frame.x(low), frame.top, frame.x(high) - frame.x(low), 4, ORANGE, 1);
  }

  drawAxes(pen) {
    const { main, lower } = this;
    const waveAxis = (stretch, y, outward, title) => {
      for (const tick of ticks(this.xRange[0] / stretch, this.xRange[1] / stretch, main.width / 70)) {
        const x = main.x(tick * stretch);
        pen.rule(x, y, x, y + 4 * outward, pen.ink, 0.6);
        if (x < main.right - 8) pen.text(tick, x, y + 12 * outward);
      }
      pen.text(title, main.right + 50, y + 12 * outward, "right");
    };
    waveAxis(1, lower.bottom, +1, "obs. Å");
    if (this.fit.z !== null) waveAxis(1 + this.fit.z, main.top, -1, "rest Å");
    const { unit, label } = this.spectrum;
    for (const tick of ticks(main.yRange[0] / unit, main.yRange[1] / unit, main.height / 36)) {
      pen.rule(main.left - 4, main.y(tick * unit), main.left, main.y(tick * unit), pen.ink, 0.6);
      pen.text(tick, main.left - 7, main.y(tick * unit), "right");
    }
    for (const level of [-2, 0, 2]) pen.text(["−2σ", "0", "2σ"][1 + level / 2], lower.left - 7, lower.y(level), "right");
    pen.text(label, 9, (main.top + main.bottom) / 2, "center", pen.ink, -Math.PI / 2);
    pen.text("residual", 9, lower.y(0), "center", pen.ink, -Math.PI / 2);
  }
}
