"""How well `lockon measure` recovers known paths from generated H.264 clips.

Each seed draws a path, a target, a ground, a camera, a frame rate, a shutter time and a quality.
The clip is tracked from its true first box, and then measured. Settings were chosen on the seeds
below 2000. A clip that the tracker does not hold is measured from true boxes with 1 px of noise.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import show

import lockon
from lockon.measuring.measurement import measurement
from lockon.measuring.surveying.survey import survey
from lockon.media.opening import open_recording
from lockon.tracks.calibration import Calibration, Line
from lockon.tracks.track import Track

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from filming import GROUNDS, LOOKS, Film, G

ENDS = 3
"""Frames at each end that are left out of the worst velocity."""
KINDS = {
    "repeated frames": {"fault": "repeated", "uneven": False},
    "stalled frames": {"fault": "stalled", "uneven": False},
    "dropped frames": {"fault": "dropped", "uneven": False},
    "parallax, on a rail": {"camera": "travelling", "ruler": True},
    "parallax, hand-held": {"camera": "carried", "ruler": True},
    "random walks": {"path": "walk", "seconds": 3.0, "fps": 30, "exposure": 0.0},
    "rests between darts": {"path": "darts", "seconds": 4.0, "fps": 30},
}
"""Kinds of clip that a plain smoother or a plain camera gets wrong."""


def random_film(seed: int) -> Film:
    rng = np.random.default_rng(seed)
    size = [(480, 272), (640, 360)][rng.integers(2)]
    return Film(
        path=str(rng.choice(["throw", "throw", "glide", "orbit", "bounce"])),
        look=LOOKS[seed % len(LOOKS)],
        ground=str(rng.choice(GROUNDS)),
        camera=["fixed", "swaying", "fixed", "panning"][seed % 4],
        radius=rng.uniform(7, 22),
        fps=int(rng.choice([30, 50, 60])),
        seconds=rng.uniform(0.9, 1.3),
        size=size,
        exposure=float(rng.choice([0, 0.2, 0.5])),
        noise=rng.uniform(1, 4),
        crf=int(rng.integers(17, 25)),
        seed=seed,
        uneven=bool(rng.random() < 0.25),
    )


def shoot(film: Film, video: Path) -> Track:
    film.write(video)
    track = Track.of(lockon.track(video, box=film.box(0), threads=1))
    true = np.array([film.box(time).centre for time in film.moments])
    held = np.linalg.norm(track.centres - true, axis=1) < film.radius / 2
    return track if held.all() else film.track(1.0)


def score(film: Film, video: Path, track: Track) -> dict[str, float | str]:
    line = Line(tuple(film.rule.ravel()), float(np.ptp(film.rule[:, 0]))) if film.ruler else None
    with open_recording(video) as recording:
        motion = measurement(survey(track, recording, Calibration(line)), Calibration(line))
    # A repeated frame is filled in, at a time of lockon's choosing.
    is_repeat = np.diff(film.moments, prepend=-1) == 0
    times = np.where(is_repeat, motion["time"] - motion["time"][0] + film.moments[0], film.moments)
    velocity = film.velocity(times)
    misses = np.c_[motion["x"], motion["y"]] - film.position(times)
    slips = np.c_[motion["vx"], motion["vy"]] - velocity
    known = np.isfinite(slips[:, 0])
    relative = np.linalg.norm(slips, axis=1) / np.linalg.norm(velocity, axis=1).clip(1e-9)
    length = np.linalg.norm(np.diff(film.position(times), axis=0), axis=1)[
        ~np.isnan(misses[1:, 0])
    ].sum()
    scores: dict[str, float | str] = {
        "method": motion.target().method,
        "measured": float(known.mean()),
        "position": float(np.sqrt(np.nanmean((misses**2).sum(1)))),
        "velocity": float(100 * np.nanmax(relative[ENDS:-ENDS])),
        "distance": 100 * abs(float(np.nanmax(motion["distance"])) / length - 1),
        "x in": float((abs(misses) <= np.c_[motion["x_ci95"], motion["y_ci95"]])[known].mean()),
        "v in": float((abs(slips) <= np.c_[motion["vx_ci95"], motion["vy_ci95"]])[known].mean()),
    }
    if film.path == "throw" and not any(motion.target().doubts):
        g, interval = np.divide(motion.fit("parabola", "y")["acceleration"], film.pixels_per_metre)
        inside = (
            abs(motion["ay"] / film.pixels_per_metre - G)
            <= motion["ay_ci95"] / film.pixels_per_metre
        )
        scores |= {"g": 100 * abs(g / G - 1), "g in": float(abs(g - G) <= interval)}
        scores["a in"] = float(inside[known].mean())
    return scores


def awkward_kinds(first: int, clips: int, names: list[str]) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            results = []
            for seed in range(first, first + clips):
                film, video = replace(random_film(seed), **KINDS[name]), Path(folder) / "clip.mp4"
                results.append(score(film, video, shoot(film, video)))
                print(name, film, results[-1], file=sys.stderr)
            shares = [
                np.nanmean([scores[share] for scores in results if share in scores] or [np.nan])
                for share in ("measured", "x in", "v in", "g in")
            ]
            errors = [scores["distance"] for scores in results]
            rows.append([name, *shares, np.median(errors), np.max(errors)])
    header = ["kind", "frames", "position", "velocity", "g", "distance error, %", "worst"]
    show("Frames that have a velocity, and 95% intervals that hold the truth", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=2000, help="the first seed")
    parser.add_argument("--clips", type=int, default=60)
    parser.add_argument("--kinds", nargs="*", choices=KINDS, help="these awkward kinds, or all")
    options = parser.parse_args()
    if options.kinds is not None:
        return awkward_kinds(options.first, options.clips, options.kinds or list(KINDS))
    groups: dict[str, list[dict[str, float | str]]] = {"fixed": [], "swaying or panning": []}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.first, options.first + options.clips):
            film, video = random_film(seed), Path(folder) / "clip.mp4"
            scores = score(film, video, shoot(film, video))
            groups["fixed" if film.camera == "fixed" else "swaying or panning"].append(scores)
            print(film, scores, file=sys.stderr)

    def column(camera: str, name: str) -> np.ndarray:
        return np.array([scores[name] for scores in groups[camera] if name in scores], float)

    targets = {
        "position": ("position, px RMS", (0.2, 0.35)),
        "velocity": ("worst velocity, %", (3, 3)),
        "g": ("g, %", (1, 1)),
    }
    rows = []
    for name, (label, limits) in targets.items():
        for camera, limit in zip(groups, limits, strict=True):
            if len(errors := column(camera, name)):
                met = f"{(errors <= limit).sum()} of {len(errors)}"
                rows.append([label, camera, np.median(errors), errors.max(), f"{limit:g}", met])
    show("Errors", ["error", "camera", "median", "worst", "target", "clips within it"], rows)
    shares = "measured", "x in", "v in", "a in", "g in"
    show(
        "Frames that have values, and 95% intervals that hold the truth",
        ["camera", "frames", "position", "velocity", "acceleration", "g"],
        [[camera, *(column(camera, name).mean() for name in shares)] for camera in groups],
    )


if __name__ == "__main__":
    main()
