// Drawing on a canvas, in the coordinates of a spectrum.

const BLUE = "#1f86c9", RED = "#d55e00", GREEN = "#009e73", ORANGE = "#e69f00", PURPLE = "#a05eb5", PINK = "#e0559c";

// A rectangle of the canvas with the ranges that it shows.
class Frame {
  constructor(left, top, right, bottom, xRange, yRange) {
    Object.assign(this, { left, top, right, bottom, xRange, yRange, width: right - left, height: bottom - top });
  }
  x(wave) { return this.left + ((wave - this.xRange[0]) / (this.xRange[1] - this.xRange[0])) * this.width; }
  y(flux) { return clamp(this.bottom - ((flux - this.yRange[0]) / (this.yRange[1] - this.yRange[0])) * this.height, -1e4, 1e4); }
  wave(x) { return this.xRange[0] + ((x - this.left) / this.width) * (this.xRange[1] - this.xRange[0]); }
  flux(y) { return this.yRange[0] + ((this.bottom - y) / this.height) * (this.yRange[1] - this.yRange[0]); }
  holds({ x, y }) { return x >= this.left && x <= this.right && y >= this.top && y <= this.bottom; }
}

class Pen {
  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
  }

  // Wipes the canvas, at a size in CSS pixels.
  begin(width, height, ink) {
    const { canvas, context: c } = this, scale = devicePixelRatio;
    const size = [Math.round(width * scale), Math.round(height * scale)];
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    c.setTransform(scale, 0, 0, scale, 0, 0);
    c.clearRect(0, 0, width, height);
    c.font = "11px system-ui, sans-serif";
    this.ink = ink;
  }

  within(frame, paint) {
    const c = this.context;
    c.save();
    c.beginPath();
    c.rect(frame.left, frame.top, frame.width, frame.height);
    c.clip();
    paint(frame);
    c.restore();
  }

  stroke(colour, alpha, lineWidth, path, dash = []) {
    const c = this.context;
    Object.assign(c, { strokeStyle: colour, globalAlpha: alpha, lineWidth, lineJoin: "bevel" });
    c.setLineDash(dash);
    c.beginPath();
    path(c);
    c.stroke();
    c.globalAlpha = 1;
  }

  rule(x0, y0, x1, y1, colour, alpha, dash) {
    this.stroke(colour, alpha, 1, (c) => (c.moveTo(x0, y0), c.lineTo(x1, y1)), dash);
  }

  box(x, y, width, height, colour, alpha) {
    Object.assign(this.context, { fillStyle: colour, globalAlpha: alpha });
    this.context.fillRect(x, y, width, height);
    this.context.globalAlpha = 1;
  }

  shade(frame, low, high, colour, alpha) {
    this.box(frame.x(low), frame.top, frame.x(high) - frame.x(low), frame.height, colour, alpha);
  }

  text(words, x, y, align = "center", colour = this.ink, angle = 0) {
    const c = this.context;
    c.save();
    Object.assign(c, { fillStyle: colour, textAlign: align, textBaseline: "middle", globalAlpha: 0.9 });
    c.translate(x, y);
    c.rotate(angle);
    c.fillText(words, 0, 0);
    c.restore();
  }

  // Each pixel as a step where there is room; else each screen column's least and greatest value.
  trace(frame, wave, values, colour, alpha) {
    const c = this.context, [first, last] = visibleRange(wave, frame.xRange);
    if (last - first < 1.5 * frame.width) {
      return this.stroke(colour, alpha, 1, () => {
        for (let i = first; i < last; i++) {
          if (Number.isNaN(values[i])) continue;
          const half = Math.min(wave[i] - (wave[i - 1] ?? -Infinity), (wave[i + 1] ?? Infinity) - wave[i]) / 2;
          const joined = i > first && !Number.isNaN(values[i - 1]) && wave[i] - wave[i - 1] < 3 * half;
          c[joined ? "lineTo" : "moveTo"](frame.x(wave[i] - half), frame.y(values[i]));
          c.lineTo(frame.x(wave[i] + half), frame.y(values[i]));
        }
      });
    }
    Object.assign(c, { fillStyle: colour, globalAlpha: alpha });
    for (let x = frame.left, i = first; x < frame.right; x++) {
      let low = Infinity, high = -Infinity;
      const end = frame.wave(x + 1), start = i;
      while (i < last && wave[i] < end) i++;
      for (let j = Math.max(start - 1, 0); j < i && i > start; j++) {
        if (values[j] < low) low = values[j];
        if (values[j] > high) high = values[j];
      }
      if (low <= high) c.fillRect(x, frame.y(high), 1, Math.max(frame.y(low) - frame.y(high), 1));
    }
    c.globalAlpha = 1;
  }

  line(frame, { wave, flux }, colour, lineWidth, dash) {
    const [first, last] = visibleRange(wave, frame.xRange);
    this.stroke(colour, 1, lineWidth, (c) => {
      for (let i = first; i < last; i++) c[Number.isNaN(flux[i - 1]) ? "moveTo" : "lineTo"](frame.x(wave[i]), frame.y(flux[i]));
    }, dash);
  }

  band(frame, { wave, flux, sigma }, colour, alpha) {
    const c = this.context, [first, last] = visibleRange(wave, frame.xRange);
    Object.assign(c, { fillStyle: colour, globalAlpha: alpha });
    c.beginPath();
    for (let i = first; i < last; i++) c.lineTo(frame.x(wave[i]), frame.y(flux[i] + sigma[i]));
    for (let i = last - 1; i >= first; i--) c.lineTo(frame.x(wave[i]), frame.y(flux[i] - sigma[i]));
    c.fill();
    c.globalAlpha = 1;
  }
}
