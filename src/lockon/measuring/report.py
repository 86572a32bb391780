"""A measurement as one HTML page that needs no other file and no network."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from html import escape
from importlib.resources import files
from itertools import combinations, cycle
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from lockon.core.errors import LockonError
from lockon.core.geometry import Box, Floats
from lockon.core.picture import Picture
from lockon.measuring.axes import plane_map
from lockon.measuring.charts import Chart, data_address, limits
from lockon.measuring.fits import Fit
from lockon.measuring.measurement import Measurement
from lockon.measuring.trajectory import Trajectory
from lockon.media.source import Recording
from lockon.motion.homography import jacobian, project
from lockon.tracks.calibration import Curve

_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f42c1", "#555555"
_CURVES: tuple[Curve, ...] = "line", "parabola", "sine"
_AXES: tuple[Literal["x", "y"], ...] = "x", "y"
_OCCUPANCY_CELLS = 32
_PICTURE_WIDTH = 800
_MOST_FLIGHTS = 12
_MOST_PAIRS = 45


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        texts = ("" if c is None else f"{c:.5g}" if isinstance(c, float) else str(c) for c in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    return f"<table>{line(header, 'th')}{''.join(line(row, 'td') for row in rows)}</table>"


def _figures(charts: Iterable[tuple[Chart, str]]) -> str:
    """Lay out charts with their captions, which are HTML."""
    figures = (
        f"<figure>{chart.svg()}<figcaption>{caption}</figcaption></figure>"
        for chart, caption in charts
    )
    return f'<div class="charts">{"".join(figures)}</div>'


def _calibration(motion: Measurement) -> str:
    line, plane = motion.calibration.line, motion.calibration.plane
    if line:
        return (
            f"The scale is {line.metres:g} m over {line.pixels:.1f} px. Half a pixel at each end"
            f" would change every length by {100 * math.sqrt(0.5) / line.pixels:.2g}%, which the"
            " intervals leave out."
        )
    if plane and len(plane.pixels) > 4:
        return (
            f"The plane fits its {len(plane.pixels)} points within {plane_map(plane)[1]:.2f} px."
            " The intervals leave that out."
        )
    if plane:
        return "The plane rests on four points, which nothing checks; a fifth would."
    return "There is no scale, so lengths are in pixels."


def _summary(motion: Measurement) -> str:
    unit, summary = motion.unit, motion.summary()
    header = ["target", "frames", "time (s)", f"distance ({unit})"]
    header += [f"mean speed ({unit}/s)", f"top speed ({unit}/s)"]
    names = "frames", "seconds", "distance", "mean_speed", "top_speed"
    page = _table(header, ([id, *(sums[name] for name in names)] for id, sums in summary.items()))
    stays = [
        (
            id,
            name,
            zone["seconds"],
            sums["seconds"] and 100 * zone["seconds"] / sums["seconds"],
            zone["entries"],
        )
        for id, sums in summary.items()
        for name, zone in sums["zones"].items()
    ]
    if stays:
        page += _table(["target", "zone", "time (s)", "share (%)", "entries"], stays)
    return page


def _backdrop(chart: Chart, motion: Measurement, picture: Picture) -> None:
    """Draw the frame, faintly, as it lies in the chart's axes."""
    (left, right), (bottom, top) = chart.x_range, chart.y_range
    size = _PICTURE_WIDTH, round(_PICTURE_WIDTH * abs((top - bottom) / (right - left)))
    shrink = min(1, 2 * _PICTURE_WIDTH / max(picture.size))
    image = picture.image(
        (math.ceil(picture.size[0] * shrink), math.ceil(picture.size[1] * shrink))
    )
    to_axes = [[(right - left) / size[0], 0, left], [0, (bottom - top) / size[1], top], [0, 0, 1]]
    to_image = np.diag([shrink, shrink, 1]) @ np.linalg.inv(motion.axes.matrix) @ np.array(to_axes)
    image = image.transform(
        size,
        Image.Transform.PERSPECTIVE,
        (to_image / to_image[2, 2]).ravel()[:8].tolist(),
        Image.Resampling.BILINEAR,
        fillcolor="white",
    )
    faint = image.point(lambda level: 110 + level * 145 // 255)
    chart.image(data_address(faint, "jpeg"), chart.x_range, chart.y_range)


def _maps(motion: Measurement, picture: Picture | None, colours: dict[str, str]) -> str:
    axes, unit, targets = motion.axes, motion.unit, motion.targets.values()
    points = np.concatenate([target.positions for target in targets])
    durations = np.concatenate([target.durations for target in targets])
    if not (known := np.isfinite(points[:, 0])).any():
        return ""
    zones = [
        (axes.locate(zone.corners, zone.frame), zone.name) for zone in motion.calibration.zones
    ]
    shown = [points, *(corners for corners, _ in zones)]
    plane = motion.calibration.plane
    if plane:
        shown.append(project(axes.matrix, plane.pixels))
    elif picture:
        shown.append(project(axes.matrix, np.reshape(Box(0, 0, *picture.size).polygon, (4, 2))))
    x_range, y_range = map(limits, np.concatenate(shown).T)
    # Where y grows down the picture, it grows down the page too.
    falls = jacobian(axes.matrix, project(np.linalg.inv(axes.matrix), points[known][0]))[1, 1] >= 0
    path, occupancy = (
        Chart.to_scale((f"x ({unit})", f"y ({unit})"), x_range, y_range[::-1] if falls else y_range)
        for _ in range(2)
    )
    if picture:
        _backdrop(path, motion, picture)
    for id, target in motion.targets.items():
        path.line(target.values["x"], target.values["y"], colours[id])

    cell = max(np.ptp(x_range), np.ptp(y_range)) / _OCCUPANCY_CELLS
    edges = [np.arange(low, high + cell, cell) for low, high in (x_range, y_range)]
    seconds = np.histogramdd(points[known], edges, weights=durations[known])[0].T
    shades = np.sqrt(seconds / (seconds.max() or 1))[:: 1 if falls else -1]
    heat = ImageOps.colorize(
        Image.fromarray((255 * shades).astype(np.uint8)), "white", "#67000d", "#fb8d3d"
    )
    occupancy.image(data_address(heat, "png"), edges[0][[0, -1]], edges[1][[0, -1]])
    for corners, name in zones:
        path.outline(corners, name)
        occupancy.outline(corners, name)
    legend = " ".join(
        f'<span style="color:{colour}">■</span>&nbsp;{escape(id)}' for id, colour in colours.items()
    )
    shading = f"orange is {seconds.max() / 4:.2g} s, and darkest {seconds.max():.2g} s"
    return "<h2>Path and occupancy</h2>" + _figures(
        [
            (path, f"Path of {legend}"),
            (occupancy, f"Time in cells of {cell:.2g} {unit}: {shading}."),
        ]
    )


def _over_time(times: Floats, values: Floats, label: str, reach: Floats | None = None) -> Chart:
    spread = 0 if reach is None else np.fmin(reach, 3 * np.median(np.nan_to_num(reach)))
    chart = Chart("time (s)", label, limits(times), limits(np.r_[values - spread, values + spread]))
    if reach is not None:
        chart.band(times, values, reach, _COLOURS[0])
    chart.line(times, values, _COLOURS[0])
    return chart


def _fit_cells(fit: Fit, unit: str) -> str:
    units = {"velocity": f"{unit}/s", "acceleration": f"{unit}/s²", "period": "s"}
    units |= {"phase": "rad", "decay": "/s"}
    return "; ".join(
        f"{name} {estimate} {units.get(name, unit)}".replace(" ", "\N{NO-BREAK SPACE}")
        for name, estimate in fit.parameters.items()
    )


def _swings(sine: Fit) -> bool:
    """Tell a swing from a bent line or from noise, whose sines have meaningless parameters."""
    has_half_a_period = sine["period"].value < 2 * (sine.end - sine.start)
    return has_half_a_period and sine["amplitude"].value > max(sine.scatter, 1e-9)


def _simplest(fits: list[Fit]) -> Fit:
    """Give the first fit that no later one clearly beats."""
    least = min(fit.scatter for fit in fits)
    return next(fit for fit in fits if fit.scatter <= 1.3 * least)


def _flights(motion: Measurement, id: str) -> str:
    target, unit, rows = motion.targets[id], motion.unit, []
    for first, last in target.smoothed.flights:
        start, end = target.rows.times[[first, last]].tolist()
        with suppress(LockonError):  # too few positions
            fits = [motion.fit("parabola", axis, id, start, end) for axis in _AXES]
            names = "velocity", "acceleration"
            rows.append([start, end, *(fit[name] for name in names for fit in fits)])
    header = ["from (s)", "to (s)", f"vx at first ({unit}/s)", f"vy at first ({unit}/s)"]
    header += [f"ax ({unit}/s²)", f"ay ({unit}/s²)"]
    return "<h3>A parabola for each stretch between bounces or gaps</h3>" + _table(header, rows)


def _describe(target: Trajectory) -> str:
    smoothed, text = target.smoothed, f"The position is {target.method}."
    if any(smoothed.seconds):
        text += " It is smoothed over {:.2g} s in x and {:.2g} s in y.".format(*smoothed.seconds)
    counts = {
        "Sudden changes kept sharp": len(smoothed.bounces),
        "Stray positions left out": smoothed.glitches.sum(),
        "Frames filled in": target.filled.sum(),
    }
    return text + "".join(f" {label}: {count}." for label, count in counts.items() if count)


def _target(motion: Measurement, id: str, span: tuple[float, float]) -> str:
    target, unit = motion.targets[id], motion.unit
    times, values = target.rows.times, target.values
    heading = f"<h2>Target {escape(id)}</h2>"
    if np.isnan(values["x"]).all():
        return heading + "<p>It has no position in any frame.</p>"
    charts, misses, rows = [], [], []
    for column, axis in enumerate(_AXES):
        fits = []
        for curve in _CURVES:
            with suppress(LockonError):  # too few positions
                fits.append(motion.fit(curve, axis, id, *span))
        fits = [fit for fit in fits if fit.curve != "sine" or _swings(fit)]
        rows += [(axis, fit.curve, _fit_cells(fit, unit), f"{fit.scatter:.2g}") for fit in fits]
        measured = target.measured[:, column]
        chart = _over_time(times, values[axis], f"{axis} ({unit})", values[f"{axis}_ci95"])
        chart.dots(times, measured, _COLOURS[0])
        caption = "Dots are measured, and the line is smoothed."
        if fits:
            best = _simplest(fits)
            fitted = best.at(np.where((times >= best.start) & (times <= best.end), times, np.nan))
            chart.line(times, fitted, _COLOURS[1], dashed=True)
            caption += f" Dashes are the {best.curve}, from {best.start:.4g} s to {best.end:.4g} s."
            left = measured - fitted
            residuals = Chart(
                "time (s)", f"{axis} less fit ({unit})", chart.x_range, limits(left), 110
            )
            residuals.dots(times, left, _COLOURS[1])
            misses.append((residuals, f"What the {best.curve} leaves."))
        charts.append((chart, caption))
    charts += misses
    for name, per in ("vx", "s"), ("vy", "s"), ("ax", "s²"), ("ay", "s²"), ("speed", "s"):
        label = f"{name} ({unit}/{per})"
        charts.append((_over_time(times, values[name], label, values[f"{name}_ci95"]), ""))
    compass = Chart("time (s)", "heading (°)", limits(times), (-190, 190))
    compass.dots(times, values["heading"], _COLOURS[0])
    charts.append(
        (compass, "The way that it faces." if target.has_axis else "The way that it moves.")
    )
    page = f"{heading}<p>{_describe(target)}</p>{_figures(charts)}"
    if rows:
        page += "<h3>Fits to the measured positions, with t from the first of them</h3>"
        page += _table(["axis", "curve", "parameters", f"scatter ({unit})"], rows)
    if 1 < len(target.smoothed.flights) <= _MOST_FLIGHTS:
        page += _flights(motion, id)
    return page


def _pairs(motion: Measurement) -> str:
    unit, pairs = motion.unit, []
    for first, second in combinations(motion.targets, 2):
        times, apart = motion.distance_between(first, second)
        if np.isfinite(apart).any():
            pairs.append((f"{first} and {second}", times, apart))
    pairs = sorted(pairs, key=lambda pair: np.nanmin(pair[2]))[:_MOST_PAIRS]
    if not pairs:
        return ""
    rows = (
        (name, np.nanmin(apart), times[np.nanargmin(apart)], np.nanmean(apart), np.nanmax(apart))
        for name, times, apart in pairs
    )
    header = ["closest pairs", f"least ({unit})", "at (s)", f"mean ({unit})", f"most ({unit})"]
    charts = (
        (_over_time(times, apart, f"distance ({unit})"), escape(name))
        for name, times, apart in pairs[:4]
    )
    return f"<h2>Distances between targets</h2>{_table(header, rows)}{_figures(charts)}"


def report_html(
    motion: Measurement,
    recording: Recording | None = None,
    title: str = "Motion",
    span: tuple[float, float] = (-math.inf, math.inf),
) -> str:
    """Make the page. Paths are drawn over a frame of the video, and fits keep to ``span``."""
    picture = motion.picture if recording is None else recording.frame(motion.axes.frame).picture
    colours = dict(zip(motion.targets, cycle(_COLOURS)))
    notes = [*motion.notes, _calibration(motion), "Each ± and each band is a 95% interval."]
    style = files("lockon.measuring").joinpath("report.css").read_text("utf-8")
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title><style>{style}</style><h1>{escape(title)}</h1>",
            "<ul>" + "".join(f"<li>{escape(note)}</li>" for note in notes) + "</ul>",
            "<h2>Summary</h2>" + _summary(motion),
            _maps(motion, picture, colours),
            *(_target(motion, id, span) for id in motion.targets),
            _pairs(motion),
            "</html>\n",
        ]
    )
