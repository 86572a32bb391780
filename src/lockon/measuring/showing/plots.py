"""The report's figures."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from lockon.aligning.homography import project
from lockon.core.geometry import Box, Floats
from lockon.core.picture import Picture
from lockon.measuring.answers import Answer
from lockon.measuring.diffusion import Diffusion
from lockon.measuring.showing.findings import Findings, Pair
from lockon.measuring.trajectory import RATES

_WIDTH, _ROW_HEIGHT = 9.6, 1.75
"""Inches, which the page shrinks to its width."""
_BLUE, _ORANGE = "#0072b2", "#d55e00"
_OCCUPANCY_CELLS, _PICTURE_WIDTH, _MOST_POINTS, _MOST_NAMES = 32, 900, 4000, 20
_NAME_STYLE: dict[str, Any] = {"parse_math": False, "fontsize": 8, "clip_on": True}
Panel = Callable[[Axes], None]


def _address(figure: Figure) -> str:
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure.savefig(content, format="png", dpi=130)
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


def _grid(panels: list[Panel]) -> str:
    rows = -(-len(panels) // 3)
    height = _ROW_HEIGHT * rows + 0.1
    figure = Figure((_WIDTH, height))
    figure.subplots_adjust(0.065, 0.42 / height, 0.99, 1 - 0.25 / height, wspace=0.25, hspace=0.62)
    for number, draw in enumerate(panels, 1):
        axes = figure.add_subplot(rows, 3, number)
        axes.tick_params(labelsize=8)
        axes.grid(alpha=0.3)
        draw(axes)
    return _address(figure)


def _label(axes: Axes, title: str, across: str) -> None:
    axes.set_title(title, fontsize=9, loc="left", y=1, pad=3, parse_math=False)
    axes.set_xlabel(across, fontsize=8, labelpad=1)


def _backdrop(axes: Axes, findings: Findings, picture: Picture, extent: Floats) -> None:
    """Draw the frame, faintly, as it lies in the axes."""
    (left, low), (right, high) = extent / findings.factor
    shape = np.clip((high - low) / (right - left), 0.05, 3)
    size, frame = (_PICTURE_WIDTH, round(_PICTURE_WIDTH * shape)), findings.motion.axes
    shrink = min(1, 1.5 * _PICTURE_WIDTH / max(picture.size))
    width, height = np.ceil(np.multiply(picture.size, shrink)).astype(int).tolist()
    image = frame.lens.image(picture, (width, height), Box(0, 0, *picture.size))
    to_axes = [[(right - left) / size[0], 0, left], [0, (high - low) / size[1], low], [0, 0, 1]]
    to_image = np.diag([shrink, shrink, 1]) @ np.linalg.inv(frame.matrix) @ np.array(to_axes)
    coefficients = (to_image / to_image[2, 2]).ravel()[:8].tolist()
    image = image.transform(
        size,
        Image.Transform.PERSPECTIVE,
        coefficients,
        Image.Resampling.BILINEAR,
        fillcolor="white",
    )
    (left, low), (right, high) = extent
    axes.imshow(image, extent=(left, right, low, high), origin="lower", alpha=0.55)


def maps(findings: Findings, picture: Picture | None) -> str | None:
    """Draw the paths over the frame, coloured by speed, and where the time was spent."""
    motion, unit, factor = findings.motion, findings.unit, findings.factor
    frame, targets = motion.axes, motion.targets
    points = np.concatenate([target.positions for target in targets.values()]) * factor
    if not (known := np.isfinite(points[:, 0])).any():
        return None
    zones = [(z.name, frame.locate(z.corners, z.frame) * factor) for z in motion.calibration.zones]
    shown = [points, *(corners for _, corners in zones)]
    if plane := motion.calibration.plane:
        shown.append(frame.locate(plane.pixels, plane.frame) * factor)
    elif picture:
        shown.append(
            project(frame.matrix, np.reshape(Box(0, 0, *picture.size).polygon, (4, 2))) * factor
        )
    extent = np.array([np.nanmin(np.concatenate(shown), 0), np.nanmax(np.concatenate(shown), 0)])
    spans = np.ptp(extent, axis=0)
    spans = 1.04 * np.maximum(spans, max(0.3 * spans.max(), frame.pixel_size * factor))
    extent = extent.mean(0) + np.outer((-0.5, 0.5), spans)
    figure = Figure(
        (_WIDTH, float(np.clip(5.6 * spans[1] / spans[0] + 1.2, 2.6, 5))), layout="constrained"
    )
    path, occupancy = figure.subplots(1, 2, width_ratios=(2, 1))
    if picture:
        _backdrop(path, findings, picture, extent)

    pieces, speeds = [], []
    for id, target in targets.items():
        ends, speed = target.positions * factor, target.values["speed"] * factor
        pieces.append(np.stack([ends[:-1], ends[1:]], 1)[target.joined])
        speeds.append(((speed[:-1] + speed[1:]) / 2)[target.joined])
        if 1 < len(targets) <= _MOST_NAMES and len(pieces[-1]):
            path.annotate(id, pieces[-1][0, 0], (3, 3), textcoords="offset points", **_NAME_STYLE)
    lines = LineCollection(
        list(np.concatenate(pieces)), linewidths=2, capstyle="round", color=_BLUE
    )
    path.add_collection(lines)
    bar: dict[str, Any] = {"location": "bottom", "aspect": 30, "shrink": 0.8}
    if np.isfinite(colours := np.concatenate(speeds)).any():
        lines.set(array=colours, color=None, clim=(0, np.nanmax(colours) or 1))
        lines.set_cmap(colormaps["plasma"].with_extremes(bad="grey"))
        figure.colorbar(lines, ax=path, label=f"speed ({unit}/s)", **bar)

    is_timed = not any(motion.clock.doubts)
    stays = np.concatenate([target.durations for target in targets.values()])[known]
    cell = spans.max() / _OCCUPANCY_CELLS
    edges = [np.arange(low, high + cell, cell) for low, high in extent.T]
    counts = np.histogramdd(points[known], edges, weights=stays if is_timed else None)[0].T
    heat = occupancy.pcolormesh(
        *edges, counts, cmap="Oranges", norm=PowerNorm(0.5, 0, counts.max() or 1)
    )
    figure.colorbar(
        heat,
        ax=occupancy,
        ticks=MaxNLocator(3),
        label=f"{'time (s)' if is_timed else 'frames'} in each cell",
        **bar,
    )
    for axes in path, occupancy:
        for name, corners in zones:
            if np.isfinite(corners).all():
                axes.fill(*corners.T, fill=False, linestyle="--", linewidth=0.8)
                axes.text(*corners.mean(0), name, ha="center", **_NAME_STYLE)
        axes.set(xlim=extent[:, 0], ylim=extent[:: 1 if frame.y_up else -1, 1], aspect="equal")
        axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})")
        axes.tick_params(labelsize=8)
    return _address(figure)


def _msd(axes: Axes, findings: Findings, diffusion: Diffusion) -> None:
    lags, msd = diffusion.lags, diffusion.msd * findings.factor**2
    slope = 4 * diffusion.coefficient.value * findings.factor**2
    axes.plot(lags, msd, ".", color=_BLUE, markersize=3)
    if len(lags) > 1:
        axes.plot(lags, msd[1] + slope * (lags - lags[1]), "--", color=_ORANGE, linewidth=1)
    _label(axes, f"mean squared displacement ({findings.unit}²)", "lag (s)")


def over_time(findings: Findings, id: str, answer: Answer) -> str:
    """Draw each of a target's quantities, with the answer's curves and what they leave."""
    target, unit = findings.motion.targets[id], findings.unit
    times, values = target.rows.times, target.values
    along, across = (target.rows.frames, "frame") if any(target.doubts) else (times, "time (s)")
    few = slice(None, None, max(1, len(times) // _MOST_POINTS))
    dots: dict[str, Any] = {"marker": ".", "linestyle": "", "markersize": 2.5}

    def quantity(axes: Axes, name: str, unit: str, factor: float) -> None:
        series, margin = values[name] * factor, values[f"{name}_ci95"] * factor
        axes.plot(
            along, np.where(np.r_[target.joined, True], series, np.nan), color=_BLUE, linewidth=1
        )
        # A few wide intervals, as at a bounce, must not set the scale.
        reach = np.fmin(margin, 3 * np.nanmedian(margin))
        low, high = np.nanmin(series - reach), np.nanmax(series + reach)
        band = (series - margin)[few], (series + margin)[few]
        axes.fill_between(along[few], *band, color=_BLUE, alpha=0.2, linewidth=0)
        axes.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
        if name in target.samples:
            axes.plot(along[few], target.samples[name][0][few] * factor, color=_BLUE, **dots)
        if name in answer.fits:
            axes.plot(
                along, answer.fits[name].within(times) * factor, "--", color=_ORANGE, linewidth=1.2
            )
        _label(axes, f"{name.replace('_', ' ')} ({unit})", across)

    def residuals(axes: Axes, name: str) -> None:
        unit, factor = findings.unit_of(name)
        left = (target.samples[name][0] - answer.fits[name].within(times)) * factor
        axes.plot(along[few], left[few], color=_ORANGE, **dots)
        _label(axes, f"{name} less the {answer.curve} ({unit})", across)

    def heading(axes: Axes) -> None:
        axes.plot(along[few], values["heading"][few], color=_BLUE, **dots)
        axes.set(ylim=(-190, 190), yticks=range(-180, 181, 90))
        _label(axes, f"the way that it {'faces' if target.has_axis else 'moves'} (°)", across)

    units = {
        f"{order}{axis}": unit + per
        for axis in "xy"
        for order, per in (("", ""), ("v", "/s"), ("a", "/s²"))
    }
    units |= {"speed": f"{unit}/s"}
    for name in "angle", "rotation":
        units |= {name: "°", RATES[name]: "°/s"} if name in values else {}
    panels: list[Panel] = [
        partial(quantity, name=name, unit=unit, factor=findings.unit_of(name)[1])
        for name, unit in units.items()
        if np.isfinite(values[name]).any()
    ]
    panels += [partial(residuals, name=name) for name in answer.fits]
    panels += [heading] if np.isfinite(values["heading"]).any() else []
    if "diffusion coefficient" in answer.values:
        panels.insert(0, partial(_msd, findings=findings, diffusion=findings.motion.diffusion(id)))
    return _grid(panels)


def distances(findings: Findings, pairs: list[Pair]) -> str:
    clock = findings.motion.clock

    def distance(axes: Axes, name: str, times: Floats, apart: Floats) -> None:
        is_timed = not any(clock.doubts)
        axes.plot(
            times if is_timed else np.interp(times, clock.times, clock.frames),
            apart,
            color=_BLUE,
            linewidth=1,
        )
        _label(axes, f"{name} ({findings.unit})", "time (s)" if is_timed else "frame")

    return _grid(
        [partial(distance, name=name, times=times, apart=apart) for name, times, apart in pairs[:6]]
    )
