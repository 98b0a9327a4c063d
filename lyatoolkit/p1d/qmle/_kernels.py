"""The optimal estimator's compiled loops.

i and j count good pixels, and a and b count the points of the regular grid. Two points lie
`velocity[b] - velocity[a]` apart, and their mean redshift depends on a + b alone.

A banded matrix is a pair of arrays: its row i holds `taps[i]` from column `first[i]` on, and is 0 elsewhere.

Rows are sliced out before each innermost loop, and short sums are written out, so that the compiler can work on
several numbers at once.
"""

import numpy as np

from lyatoolkit.core.compiling import compiled
from lyatoolkit.core.constants import Array
from lyatoolkit.core.resolution import TAPS_AT_ONCE

CUBIC_TERMS = 4
NEAR = 7  # pixels to each side; with the middle one, a multiple of TAPS_AT_ONCE
LANES = 64  # numbers that a compiled loop may take in one round
CACHED_COLUMNS = 32  # as many as can be walked down together without leaving the processor's cache
kernel = compiled(nogil=True, fastmath=True)
inlined = compiled(nogil=True, fastmath=True, inline="always")


@kernel
def evolving_toeplitz(by_lag: Array, blend: Array, reach: int) -> Array:
    """The matrix whose entry (a, b) is Σ blend[t, a + b] × by_lag[t, b − a], over four tables t.

    Lag 0 is in the middle of each row of `by_lag`. Each row is filled only to `reach` entries past the diagonal.
    """
    size = (by_lag.shape[1] + 1) // 2
    matrix = np.empty((size, size), by_lag.dtype)
    for a in range(size):
        row = matrix[a]
        start = size - 1 - a  # of the lag from a to b = 0
        x0, x1, x2, x3 = by_lag[0, start:], by_lag[1, start:], by_lag[2, start:], by_lag[3, start:]
        w0, w1, w2, w3 = blend[0, a:], blend[1, a:], blend[2, a:], blend[3, a:]
        for b in range(min(a + reach + 1, size)):
            row[b] = w0[b] * x0[b] + w1[b] * x1[b] + w2[b] * x2[b] + w3[b] * x3[b]
    return matrix


@kernel
def cubic_weights(known: Array, wanted: Array) -> Array:
    """Lagrange's weights, known × wanted, that interpolate values at four `known` points."""
    weights = np.ones((CUBIC_TERMS, len(wanted)))
    for own in range(CUBIC_TERMS):
        for other in range(CUBIC_TERMS):
            if other != own:
                weights[own] *= (wanted - known[other]) / (known[own] - known[other])
    return weights


@kernel
def add_near_pairs(matrix: Array, place: Array, by_lag: Array, blend: Array) -> None:
    """Add a sum like that of `evolving_toeplitz` to the lower triangle of a matrix over the pixels at `place`.

    Here `by_lag` starts at lag 0, and pairs that are further apart than it reaches get nothing.
    """
    for i in range(len(place)):
        for j in range(i, -1, -1):
            lag = place[i] - place[j]
            if lag >= by_lag.shape[1]:
                break
            pair = place[i] + place[j]
            for table in range(CUBIC_TERMS):
                matrix[i, j] += blend[table, pair] * by_lag[table, lag]


@kernel
def banded_product(taps: Array, first: Array, matrix: Array) -> Array:
    """A banded matrix times a dense one."""
    product = np.zeros((len(taps), matrix.shape[1]), matrix.dtype)
    for i in range(len(taps)):
        _add_rows(product[i], taps[i], matrix, first[i])
    return product


@kernel
def sandwich(taps: Array, first: Array, symmetric: Array, across: Array, spread_to: Array, taken_from: Array) -> Array:
    """The lower triangle of B A Bᵀ, for a banded B. The symmetric A must be filled to B's width past its diagonal.

    Each row of B A is multiplied by Bᵀ while it is in the processor's cache. For that it is put on a line without
    gaps, at `spread_to`. There point p becomes Σ across[t, p] × line[p + t], and the results are `taken_from` it.
    """
    size, width = taps.shape
    product = np.empty((size, size), symmetric.dtype)
    half_way = np.empty(len(symmetric), symmetric.dtype)
    line = np.zeros(across.shape[1] + width, symmetric.dtype)
    blurred = np.empty(across.shape[1], symmetric.dtype)
    for i in range(size):
        needed = min(first[i] + width, len(symmetric))
        sums = half_way[: _rounded_up(needed)]
        sums[:] = 0
        _add_rows(sums, taps[i], symmetric, first[i])
        for b in range(needed):
            line[spread_to[b]] = sums[b]

        sums = blurred[: _rounded_up(taken_from[i] + 1)]
        sums[:] = 0
        _add_neighbours(sums, across, line)
        for j in range(i + 1):
            product[i, j] = blurred[taken_from[j]]
    return product


@kernel
def minus_noise_term(inverse: Array, noise: Array) -> Array:
    """The lower triangle of −X − X D X, for a symmetric X and the diagonal `noise` D, to first order in X's far part.

    With B the part of X within NEAR of its diagonal, and H = X − B / 2, X D X is B D H + H D B and the product of two
    far parts. X must be filled to NEAR entries past its diagonal, and is overwritten.
    """
    size, width = len(inverse), 2 * NEAR + 1
    product = np.empty((size, size), inverse.dtype)
    band = np.zeros((size, width), inverse.dtype)  # −B D
    for i in range(size):
        for j in range(i + 1):
            product[i, j] = -inverse[i, j]
        for j in range(max(i - NEAR, 0), min(i + NEAR + 1, size)):
            band[i, j - i + NEAR] = -inverse[i, j] * noise[j]
            inverse[i, j] /= 2

    across = band.T.copy()
    line = np.zeros(size + width, inverse.dtype)
    sums = np.empty(size, inverse.dtype)
    for i in range(size):
        for j in range(min(i + NEAR + 1, size)):
            line[j + NEAR] = inverse[i, j]
        row = sums[: _rounded_up(i + 1)]
        row[:] = 0
        _add_rows(row, band[i], inverse, i - NEAR)
        _add_neighbours(row, across, line)
        for j in range(i + 1):
            product[i, j] += row[j]
    return product


@inlined
def _add_neighbours(total: Array, across: Array, line: Array) -> None:
    """Add Σ across[t, p] × line[p + t] to each point p of `total`."""
    for done in range(0, len(across), TAPS_AT_ONCE):
        for p in range(len(total)):
            value = total[p]
            for t in range(done, done + TAPS_AT_ONCE):
                value += across[np.uint64(t), p] * line[np.uint64(p + t)]  # unsigned, so not checked for being negative
            total[p] = value


@inlined
def _rounded_up(count: int) -> int:
    """A loop's last few rounds are done one by one, which takes longer than a few more that are done together."""
    return (count + LANES - 1) // LANES * LANES


@inlined
def _add_rows(total: Array, taps: Array, matrix: Array, first: int) -> None:
    """Add to `total` the start of each row of a matrix from `first` on, times its tap.

    It takes five taps in each pass, since storing costs more than multiplying. So their number is a multiple of five.
    """
    last = len(matrix) - 1  # any taps that reach past an end are 0
    for done in range(0, len(taps), TAPS_AT_ONCE):
        t0, t1, t2, t3, t4 = taps[done], taps[done + 1], taps[done + 2], taps[done + 3], taps[done + 4]
        source = first + done
        x0 = matrix[min(max(source, 0), last)]
        x1 = matrix[min(max(source + 1, 0), last)]
        x2 = matrix[min(max(source + 2, 0), last)]
        x3 = matrix[min(max(source + 3, 0), last)]
        x4 = matrix[min(max(source + 4, 0), last)]
        for n in range(len(total)):
            total[n] += t0 * x0[n] + t1 * x1[n] + t2 * x2[n] + t3 * x3[n] + t4 * x4[n]


@kernel
def dot_products(few: Array, many: Array) -> Array:
    """few @ many.T, over the length of the rows of `few`. BLAS would first copy `many`, which takes longer."""
    products = np.empty((len(few), len(many)), np.float64)
    for j in range(len(many)):
        for i in range(len(few)):
            total = few.dtype.type(0)
            for n in range(few.shape[1]):
                total += few[i, n] * many[j, n]
            products[i, j] = total
    return products


@kernel
def transposed_band(taps: Array, first: Array, size: int) -> tuple[Array, Array]:
    """The `taps` and `first` of the transpose of a banded matrix that has `size` columns."""
    new_taps = np.zeros((size, taps.shape[1]), taps.dtype)
    new_first = np.full(size, -1)  # until a row reaches that column
    for i in range(len(taps)):
        for tap in range(min(taps.shape[1], size - first[i])):
            a = first[i] + tap
            if new_first[a] < 0:
                new_first[a] = i
            new_taps[a, i - new_first[a]] = taps[i, tap]
    for a in range(size):  # so that the band never steps back
        if new_first[a] < 0:
            new_first[a] = new_first[a - 1] if a else 0
    return new_taps, new_first


@kernel
def without_gaps(taps: Array, first: Array) -> tuple[Array, Array]:
    """What `sandwich` takes as `across` for a banded matrix, and for its transpose. Both are tap × point."""
    width = taps.shape[1]
    own = np.zeros((width, first[-1] + 1), taps.dtype)
    transposed = np.zeros((width, first[-1] + width), taps.dtype)
    for tap in range(width):
        for i in range(len(first)):
            own[tap, first[i]] = transposed[width - 1 - tap, first[i] + tap] = taps[i, tap]
    return own, transposed


@kernel
def mirror(matrix: Array, reach: int) -> None:
    """Copy the upper triangle onto the lower, at least as far as `reach` entries from the diagonal."""
    for start in range(0, len(matrix), CACHED_COLUMNS):
        for i in range(start, min(start + CACHED_COLUMNS + reach, len(matrix))):
            row = matrix[i]
            for j in range(start, min(start + CACHED_COLUMNS, i)):
                row[j] = matrix[j, i]


@kernel
def sum_by_separation(matrix: Array, velocity: Array, node: Array, share: Array, nodes: int) -> Array:
    """Sum a symmetric matrix, of which the lower triangle is given, into a table of redshift node × separation.

    The separations are whole units of `velocity`. A pair gives `share[a + b]` of its entry to the node after
    `node[a + b]`, and the rest to that one. It is also split between the four nearest separations, with the weights of
    cubic interpolation. A split between two would leak the large power at low k into the small power at high k.
    """
    moments = _separation_moments(matrix, velocity, node, share, nodes)
    third = matrix.dtype.type(1 / 3)
    sums = np.zeros((nodes, len(moments) + 2), matrix.dtype)
    for n in range(nodes):
        # What earlier separations have left for the one before s, for s, and for the one after it.
        before = here = after = matrix.dtype.type(0)
        for s in range(len(moments)):
            # Lagrange's weights are cubics in t, so the moments give them. They are doubled for the upper triangle.
            m0, m1, m2, m3 = moments[s, n, 0], moments[s, n, 1], moments[s, n, 2], moments[s, n, 3]
            sums[n, abs(s - 1)] += before + m2 - (m1 + m1 + m3) * third  # a correlation is the same at −1 as at 1
            before = here + m0 + m0 - m1 - m2 - m2 + m3
            here = after + m1 + m1 + m2 - m3
            after = (m3 - m1) * third
        sums[n, -3] += before
        sums[n, -2] += here
        sums[n, -1] += after
    return sums


@kernel
def _separation_moments(matrix: Array, velocity: Array, node: Array, share: Array, nodes: int) -> Array:
    """Σ entry × tᵖ over the lower triangle, as s × node × p, for pairs that are a whole s and a fraction t apart."""
    separations = int(velocity[-1] - velocity[0]) + 1
    moments = np.zeros((separations, nodes + 1, CUBIC_TERMS), matrix.dtype)  # the spare node only gets shares of 0
    flat = moments.ravel()
    half = matrix.dtype.type(0.5)
    cells = np.empty(len(matrix), np.uint32)  # unsigned, so that no index is checked for being negative
    fractions = np.empty(len(matrix), matrix.dtype)
    for a in range(len(matrix)):
        row, row_nodes, row_shares = matrix[a], node[a:], share[a:]
        for b in range(a + 1):
            separation = velocity[a] - velocity[b]
            whole = np.int32(separation)
            cells[b] = CUBIC_TERMS * (whole * (nodes + 1) + row_nodes[b])  # where moments[whole, node] starts in `flat`
            fractions[b] = separation - whole
        for b in range(a + 1):
            entry = row[b] if a > b else row[b] * half  # the two triangles share the diagonal
            cell, t = cells[b], fractions[b]
            to_next = entry * row_shares[b]
            to_own = entry - to_next
            for power in range(CUBIC_TERMS):
                flat[cell + np.uint32(power)] += to_own
                flat[cell + np.uint32(power + CUBIC_TERMS)] += to_next
                to_own *= t
                to_next *= t
    return moments


@kernel
def band_responses(cos: Array, sin: Array, weights: Array, probe: Array, knots: Array) -> Array:
    """Σ over b of ramp(a + b) × ξ_band(v_a − v_b) × probe[b], as grid point a × ramp × band.

    `cos`, `sin` and `weights` are a `BandWaves`. The first ramp is 1, and the others are max(a + b − knot, 0).

    Each wave of ξ_band is cos(k v_a) cos(k v_b) + sin(k v_a) sin(k v_b), and a ramp is (a − knot) + b from some b on.
    So only four sums from each b to the end are needed, and the cost is linear in the number of points.
    """
    waves, size, bands = cos.shape
    responses = np.zeros((size, len(knots) + 1, bands), np.float32)
    # From each b to the end, the sums of probe × weight × (cos, sin, b cos, b sin).
    tails = np.zeros((4, size + 1, bands), np.float32)
    for wave in range(waves):
        for part in range(4):
            tail = tails[part]
            cos_or_sin = cos[wave] if part % 2 == 0 else sin[wave]
            for b in range(size - 1, -1, -1):
                value = probe[b] * np.float32(b if part > 1 else 1)
                for n in range(bands):
                    tail[b, n] = tail[b + 1, n] + value * weights[wave, n] * cos_or_sin[b, n]

        c, s = cos[wave], sin[wave]
        cos_tail, sin_tail, b_cos_tail, b_sin_tail = tails[0], tails[1], tails[2], tails[3]
        for a in range(size):
            for n in range(bands):
                responses[a, 0, n] += c[a, n] * cos_tail[0, n] + s[a, n] * sin_tail[0, n]
            for ramp in range(len(knots)):
                b = max(int(np.ceil(knots[ramp] - a)), 0)  # the first on the ramp's slope
                offset = np.float32(a - knots[ramp])
                if b >= size:
                    continue
                for n in range(bands):
                    from_cos = c[a, n] * (offset * cos_tail[b, n] + b_cos_tail[b, n])
                    from_sin = s[a, n] * (offset * sin_tail[b, n] + b_sin_tail[b, n])
                    responses[a, ramp + 1, n] += from_cos + from_sin
    return responses
