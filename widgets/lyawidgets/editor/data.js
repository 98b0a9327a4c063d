// Arithmetic for display only: what is saved and exported is computed in the kernel.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function bisect(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The pixels between two wavelengths, and one more on each side.
const visibleRange = (wave, [low, high]) => [Math.max(bisect(wave, low) - 1, 0), Math.min(bisect(wave, high) + 1, wave.length)];

// Flux and error as running means of the good, unmasked pixels; NaN at the others.
function smooth({ wave, flux, sigma }, masks, width) {
  const size = wave.length;
  const good = Uint8Array.from(sigma, (value) => value > 0);
  for (const [low, high] of masks) good.fill(0, bisect(wave, low), bisect(wave, high));
  const result = { flux: new Float64Array(size).fill(NaN), sigma: new Float64Array(size).fill(NaN) };
  const largest = 1e4 * quantile(sigma, [0, size], 0.9) || Infinity; // a filler would swamp every later sum
  // Sums from the blue end, so that any width takes the same time.
  const [count, total, variance] = [0, 1, 2].map(() => new Float64Array(size + 1));
  for (let i = 0; i < size; i++) {
    count[i + 1] = count[i] + good[i];
    total[i + 1] = total[i] + good[i] * flux[i];
    variance[i + 1] = variance[i] + good[i] * Math.min(sigma[i], largest) ** 2;
  }
  for (let i = 0; i < size; i++) {
    if (!good[i]) continue;
    const from = Math.max(i - (width >> 1), 0), to = Math.min(i + (width >> 1) + 1, size);
    result.flux[i] = (total[to] - total[from]) / (count[to] - count[from]);
    result.sigma[i] = Math.sqrt(variance[to] - variance[from]) / (count[to] - count[from]);
  }
  return result;
}

// (flux − continuum) / error for pixels first to last.
function residuals(wave, smoothed, curve, [first, last]) {
  const result = new Float64Array(wave.length);
  let j = 1;
  for (let i = first; i < last; i++) {
    while (j < curve.wave.length - 1 && curve.wave[j] < wave[i]) j++;
    const share = (wave[i] - curve.wave[j - 1]) / (curve.wave[j] - curve.wave[j - 1]);
    result[i] = (smoothed.flux[i] - curve.flux[j - 1] * (1 - share) - curve.flux[j] * share) / smoothed.sigma[i];
  }
  return result;
}

// Undefined if none of the values is a number.
function quantile(values, [first, last], share) {
  const picked = [];
  for (let i = first; i < last; i += Math.ceil((last - first) / 2000)) if (Number.isFinite(values[i])) picked.push(values[i]);
  return picked.sort((a, b) => a - b)[Math.floor(share * (picked.length - 1))];
}

function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5, 10].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: clamp(Math.floor(high / step) - first + 1, 0, 50) || 0 }, (_, i) => +((first + i) * step).toPrecision(10));
}
