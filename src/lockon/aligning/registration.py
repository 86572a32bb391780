"""The simplest motion of the camera that most matched patches agree on, and how sure it is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lockon.aligning.homography import project, similarity
from lockon.aligning.patches import Matches, information
from lockon.core.geometry import Box, Floats

GENERATORS = np.zeros((8, 3, 3))
"""A pose is the identity plus a weighted sum of these."""
GENERATORS[0, 0, 2] = GENERATORS[1, 1, 2] = GENERATORS[6, 2, 0] = GENERATORS[7, 2, 1] = 1
GENERATORS[2:6, :2, :2] = np.reshape([1, 0, 0, 1, 0, -1, 1, 0, 1, 0, 0, -1, 0, 1, 1, 0], (4, 2, 2))
_STILL, _SHIFT, _SIMILARITY, _HOMOGRAPHY = (np.eye(8)[:, :count] for count in (0, 2, 4, 8))
"""A model is a matrix whose columns are the sums of generators that it allows."""
_LEAST_SCATTER = 0.05
"""Pixels. Compression shifts patches by about this much, and not independently."""
_INDEPENDENT_ROWS = 25
"""Neighbours share their errors, so more rows than this make a pose no surer."""
_AGREEMENT = 0.75
"""Pixels. A patch that is further from where the pose puts it has moved by itself."""
_QUARTERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) / 4


@dataclass(frozen=True)
class Registration:
    pose: Floats
    """From the pixels of the patches' frame to those of the frame that they were found in."""
    support: float
    """The share of the patches in view that agree with the pose."""
    consensus: float
    """The same, as a share of those that were found."""
    error: float
    """The standard deviation in pixels that is left. Infinite if some motion would not show."""
    agreeing: NDArray[np.intp]


def equations_of(sources: Floats, targets: Floats, normals: Floats) -> Floats:
    """Give each generator's effect on each row's distance along its normal."""
    lines = np.c_[normals, -(normals * targets).sum(1)]
    points = np.c_[sources, np.ones(len(sources))]
    return (lines[:, :, None] * points[:, None]).reshape(-1, 9) @ GENERATORS.reshape(8, 9).T


def robust_fit(
    equations: Floats, distances: Floats, weights: Floats, start: Floats, scales: list[float]
) -> Floats:
    """Reweight by Geman and McClure's function. What the rows cannot show stays as it started."""
    parameters, damping = start, 1e-4 * np.eye(len(start))
    for scale in scales:
        residuals = distances - equations @ parameters
        weighted = equations.T * (weights / (1 + (residuals / scale) ** 2) ** 2)
        parameters = parameters + np.linalg.solve(
            weighted @ equations + damping, weighted @ residuals
        )
    return parameters


def commonest_shift(matches: Matches, start: Floats) -> Floats:
    """Of the patches' shifts from where ``start`` puts them, give the one that most share."""
    shifts = matches.targets - project(start, matches.sources)
    tried = shifts[:: max(1, len(shifts) // 40)]
    misses = (shifts * matches.normals).sum(1) - tried @ matches.normals.T
    return tried[(matches.weights / (1 + (misses / 0.3) ** 2)).sum(1).argmax()]


def _swivel(shift: Floats, radius: float) -> Floats:
    """Make the model of a camera that turns on the spot, to second order in its ``shift``.

    It adds the focal length to a similarity. A strip of ground under a plain sky can show that
    much, where it cannot show a whole homography.
    """
    x, y = shift / (np.hypot(*shift) + 1e-9)
    stretch = np.hypot(*shift) / radius / 2
    bend = 0, 0, stretch / 2, 0, stretch * (y * y - x * x) / 2, -stretch * x * y, -x, -y
    return np.c_[_SIMILARITY, bend]


def _error(equations: Floats, weights: Floats, model: Floats, probes: Floats) -> float:
    """Give the error that a scatter of one pixel leaves at the probes."""
    # A view that stands still has not turned. One that shifts may have, unless it shows otherwise.
    model = _SHIFT if model is _STILL else _SIMILARITY if model is _SHIFT else model
    known = information(equations @ model, weights)
    # Parallel edges never measure as quite parallel, and so seem to show a shift along them.
    if np.linalg.eigvalsh(known[:2, :2])[0] < 0.6 + 0.005 * weights.sum():
        return np.inf
    points = np.repeat(probes, 2, 0)
    effects = equations_of(points, points, np.tile(np.eye(2), (len(probes), 1))) @ model
    covariance = np.linalg.inv(known + 1e-9 * np.eye(len(known)))
    return float(np.sqrt(((effects @ covariance) * effects).sum(1).mean()))


def _share(matches: Matches, rows: NDArray[np.bool_], whole: Floats | None = None) -> float:
    """Give the share of the information that ``rows`` hold, in the direction where it is least.

    Lanes agree with any shift along them, and so must not outvote the few marks across them.
    """
    if whole is None:
        whole = information(matches.normals, matches.weights)
    part, slack = information(matches.normals, matches.weights * rows), 1e-3 * np.eye(2)
    return float(np.linalg.eigvals(np.linalg.solve(whole + slack, part + slack)).real.min())


def _could_be_a_camera(parameters: Floats) -> bool:
    """A camera shears and bends the view less than it moves it. A fit that does otherwise has
    bent itself round things that move by themselves."""
    return bool(np.linalg.norm(parameters[4:]) <= 0.8 * np.linalg.norm(parameters[:4]))


def _choose_motion(
    equations: Floats, distances: Floats, weights: Floats, start: Floats, radius: float
) -> tuple[Floats, Floats, float]:
    """Give the simplest model that fits, its generators' weights, and the rows' scatter."""
    rough = start.copy()
    for count in _SIMILARITY.shape[1], _HOMOGRAPHY.shape[1]:
        rest = distances - equations[:, count:] @ rough[count:]
        fit = robust_fit(equations[:, :count], rest, weights, rough[:count], [1.0, 1.0, 0.5])
        if _could_be_a_camera(fit):
            rough[:count] = fit
    fitted = equations @ rough
    misses = np.abs(distances - fitted)
    near = misses <= max(_AGREEMENT, misses.min())
    scatter = max(_LEAST_SCATTER, 1.48 * float(np.median(misses[near])))

    def cost(model: Floats, parameters: Floats) -> float:
        residuals = distances - equations @ parameters
        misfit = weights @ np.log1p(np.minimum(residuals**2, 1) / (2 * scatter) ** 2)
        return float(misfit + model.shape[1])

    models = [_SHIFT, _SIMILARITY, _swivel(rough[:2], radius)]
    # From patches in one strip or corner, a homography would go wild in the rest of the view.
    errors = [
        _error(equations, weights * near, model, _QUARTERS) for model in (_SIMILARITY, _HOMOGRAPHY)
    ]
    if errors[1] < min(3 * errors[0], 1.0):
        models.append(_HOMOGRAPHY)
    best: tuple[Floats, Floats] = _STILL, np.zeros(8)
    for model in models:
        used = equations @ model
        nearest = np.linalg.lstsq(used[near], fitted[near], rcond=1e-3)[0]
        parameters = model @ robust_fit(
            used, distances, weights, nearest, [6 * scatter, 4 * scatter]
        )
        if _could_be_a_camera(parameters) and (
            cost(model, parameters) < cost(*best) - 0.05 * weights.sum()
        ):
            best = model, parameters
    return *best, scatter


def register(matches: Matches, start: Floats, bounds: Box) -> Registration:
    """Choose between the models, from no motion to a homography, starting near ``start``."""
    if len(matches.weights) < 3:
        return Registration(start, 0.0, 0.0, np.inf, matches.patches[:0])
    radius = max(bounds.w, bounds.h) / 2
    to_unit = similarity(-np.array(bounds.centre) / radius, 1 / radius)
    from_unit = np.linalg.inv(to_unit)
    sources, targets = project(to_unit, matches.sources), project(to_unit, matches.targets)
    equations = equations_of(sources, targets, matches.normals)
    distances = ((matches.targets - matches.sources) * matches.normals).sum(1)

    model: Floats = _STILL
    parameters: Floats = np.zeros(8)
    scatter, unmoved = _LEAST_SCATTER, np.abs(distances) < 2 * _LEAST_SCATTER
    if _share(matches, unmoved) < 0.85:
        guess = to_unit @ similarity(commonest_shift(matches, start)) @ start @ from_unit
        flat = GENERATORS.reshape(8, 9)
        initial = flat @ (guess / guess[2, 2] - np.eye(3)).ravel() / (flat**2).sum(1) * radius
        model, parameters, scatter = _choose_motion(
            equations, distances, matches.weights, initial, radius
        )
        # Where much stands still and the rest moves, the camera is not what moves.
        left_behind = np.abs(equations @ parameters) > 6 * _LEAST_SCATTER
        if _share(matches, unmoved & left_behind) > 0.35:
            model, parameters, scatter = _STILL, np.zeros(8), _LEAST_SCATTER

    agree = np.abs(distances - equations @ parameters) < _AGREEMENT
    change = np.tensordot(parameters / radius, GENERATORS, 1)
    shared = np.sqrt(max(1, matches.weights @ agree / _INDEPENDENT_ROWS))
    probes = _QUARTERS * (bounds.w, bounds.h) / radius
    return Registration(
        np.eye(3) + from_unit @ change @ to_unit,
        _share(matches, agree, matches.sought),
        _share(matches, agree),
        scatter * shared * _error(equations, matches.weights * agree, model, probes),
        np.unique(matches.patches[agree]),
    )
