"""Gaussian algebra for each particle, in dimensions that are known only at run time.

Conditioning is one Cholesky factorisation: that of the joint covariance of (y, z) is
[[S, 0], [G, B]], where S whitens y's residual, G turns that into the shift of z's mean, and
B B' is the covariance that is left. Arrays with one row are shared by all particles.
"""

import math

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import apart, inner, kernel

_LOG_ROOT_2PI = 0.5 * math.log(2.0 * math.pi)
_ROUNDING = 1e-12  # of a variance; what is left below this share is none
_NEGATIVE = -1e-7


@inner
def _own(array: Floats, particle: int) -> int:
    return min(particle, len(array) - 1)


@kernel
def factor(squares: Floats, y: Floats) -> bool:
    """Replace covariances by their lower Cholesky factors, and say whether all were valid.

    The first rows are those of `y`, and must have variance. Where it is NaN they are left out.
    """
    valid, size = True, squares.shape[1]
    for square in range(len(squares)):
        a = squares[square]
        for j in range(size):
            left = a[j, j]
            for k in range(j):
                left -= a[j, k] * a[j, k]
                a[k, j] = 0.0
            missing = j < len(y) and math.isnan(y[j])
            valid &= missing or (left > 0.0 if j < len(y) else left >= _NEGATIVE * abs(a[j, j]))
            kept = not missing and left > (0.0 if j < len(y) else _ROUNDING * a[j, j])
            a[j, j] = math.sqrt(left) if kept else 0.0
            scale = 1.0 / a[j, j] if kept else 0.0
            for i in range(j + 1, size):
                entry = a[i, j]
                for k in range(j):
                    entry -= a[i, k] * a[j, k]
                a[i, j] = entry * scale
    return valid


@kernel
def whiten(roots: Floats, y: Floats, expected: Floats, white: Floats, densities: Floats) -> None:
    """Fill in each particle's whitened residual of `y`, and its log density."""
    constant = 0.0
    for i in range(len(white)):
        root = roots[_own(roots, i)]
        if i < len(roots):
            constant = 0.0
            for j in range(len(y)):
                if root[j, j] > 0.0:
                    constant -= math.log(root[j, j]) + _LOG_ROOT_2PI
        square = 0.0
        for j in range(len(y)):
            residual = y[j] - expected[i, j]
            for k in range(j):
                residual -= root[j, k] * white[i, k]
            white[i, j] = residual / root[j, j] if root[j, j] > 0.0 else 0.0
            square += white[i, j] * white[i, j]
        densities[i] = constant - 0.5 * square


@kernel
def add_product(out: Floats, factors: Floats, vectors: Floats) -> None:
    """Add to each row of `out` its matrix times its vector."""
    for i in range(len(out)):
        matrix, vector = factors[_own(factors, i)], vectors[_own(vectors, i)]
        for row in range(out.shape[1]):
            total = 0.0
            for column in range(len(vector)):
                total += matrix[row, column] * vector[column]
            out[i, row] += total


@apart
def _sandwich(a: Floats, p: Floats, q: Floats, half: Floats, out: Floats) -> None:
    """Fill `half` with P A', and `out` with A P A' + Q."""
    rows, columns = a.shape
    for i in range(columns):
        for j in range(rows):
            total = 0.0
            for k in range(columns):
                total += p[i, k] * a[j, k]
            half[i, j] = total
    for i in range(rows):
        for j in range(i + 1):
            total = q[i, j]
            for k in range(columns):
                total += a[i, k] * half[k, j]
            out[i, j] = out[j, i] = total


@kernel
def joint_covariances(by: Floats, covariances: Floats, noises: Floats, joints: Floats) -> None:
    """Fill the lower triangle of each covariance of (by @ z + noise, z)."""
    rows, size = by.shape[1:]
    for i in range(len(joints)):
        joint, covariance = joints[i], covariances[_own(covariances, i)]
        _sandwich(by[_own(by, i)], covariance, noises[_own(noises, i)], joint[rows:], joint)
        for j in range(size):
            for k in range(size):
                joint[rows + j, rows + k] = covariance[j, k]


@kernel
def square_roots_undone(roots: Floats, covariances: Floats) -> None:
    """Fill each covariance with root @ root.T, for lower triangular roots."""
    for i in range(len(roots)):
        for row in range(roots.shape[1]):
            for column in range(row + 1):
                total = 0.0
                for k in range(column + 1):
                    total += roots[i, row, k] * roots[i, column, k]
                covariances[i, row, column] = covariances[i, column, row] = total


@kernel
def scatter(
    responses: Floats, points: Floats, weights: Floats, noise: Floats, means: Floats, joints: Floats
) -> None:
    """Fill in the mean of y and the covariance of (y, u), from weighted trials of u.

    responses: (J, S, M) y without its `noise`, at the (S, K) `points`, whose mean is zero.
    """
    trials, size = responses.shape[1:]
    for i in range(len(joints)):
        for j in range(size):
            total = 0.0
            for s in range(trials):
                total += weights[s] * responses[i, s, j]
            means[i, j] = total
        for j in range(joints.shape[1]):
            for k in range(j + 1):
                total = noise[j, k] if j < size else 0.0
                for s in range(trials):
                    first = responses[i, s, j] - means[i, j] if j < size else points[s, j - size]
                    second = responses[i, s, k] - means[i, k] if k < size else points[s, k - size]
                    total += weights[s] * first * second
                joints[i, j, k] = total


@kernel
def draw_noises(
    centres: Floats,
    roots: Floats,
    spread: float,
    defensive: float,
    picks: Floats,
    noises: Floats,
    log_ratios: Floats,
    squares: Floats,
) -> None:
    """Turn unit normal `noises` into draws of N(centre, spread² root root'), in place.

    A share `defensive`, chosen by the uniform `picks`, stays as it is. Fill in the log of the unit
    normal density over the mixture's, and each draw's squared distance in units of `root`.
    """
    size, log_volume = noises.shape[1], 0.0
    log_blind, log_guided = math.log(defensive + 1e-300), math.log1p(-defensive)
    for i in range(len(noises)):
        root, centre, noise = roots[_own(roots, i)], centres[i], noises[i]
        if i < len(roots):
            log_volume = 0.0
            for j in range(size):
                log_volume += math.log(spread * max(root[j, j], _ROUNDING))
        if picks[i] >= defensive:
            for j in range(size - 1, -1, -1):
                shift = max(root[j, j], _ROUNDING) * noise[j]
                for k in range(j):
                    shift += root[j, k] * noise[k]
                noise[j] = centre[j] + spread * shift
        own = distance = 0.0
        for j in range(size):  # `centre` becomes the whitened offset
            offset = noise[j] - centre[j]
            for k in range(j):
                offset -= root[j, k] * centre[k]
            centre[j] = offset / max(root[j, j], _ROUNDING)
            own += noise[j] * noise[j]
            distance += centre[j] * centre[j]
        guided = log_guided + 0.5 * (own - distance / (spread * spread)) - log_volume
        if defensive > 0.0:
            guided = max(guided, log_blind) + math.log1p(math.exp(-abs(guided - log_blind)))
        log_ratios[i], squares[i] = -guided, distance
