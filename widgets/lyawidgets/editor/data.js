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
  const half = width >> 1;
  for (let i = 0; i < size; i++) {
    if (!good[i]) continue;
    let count = 0, total = 0, variance = 0;
    for (let j = Math.max(i - half, 0); j <= Math.min(i + half, size - 1); j++) {
      if (!good[j]) continue;
      count++;
      total += flux[j];
      variance += sigma[j] ** 2;
    }
    result.flux[i] = total / count;
    result.sigma[i] = Math.sqrt(variance) / count;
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

function quantile(values, [first, last], share) {
  const picked = [];
  for (let i = first; i < last; i += Math.ceil((last - first) / 2000)) if (Number.isFinite(values[i])) picked.push(values[i]);
  return picked.sort((a, b) => a - b)[Math.floor(share * (picked.length - 1))] ?? 0;
}

function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5, 10].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: clamp(Math.floor(high / step) - first + 1, 0, 50) || 0 }, (_, i) => +((first + i) * step).toPrecision(10));
}
