"""Finding targets: from detections, and by one example."""

import time
from collections import Counter
from pathlib import Path

import numpy as np
from common import parser, show
from PIL import Image, ImageDraw
from scipy.optimize import linear_sum_assignment

import lockon
from lockon import Box, MultiTracker, Row, Track
from lockon.core.picture import Picture
from lockon.evaluation.crowds import scenes_in
from lockon.media.opening import open_recording
from lockon.media.source import Frame
from lockon.planning.detectors import like_detector
from lockon.tracking.crowd import Crowd
from lockon.tracks.detections import read_detections

LONGEST_GAP = 30


def interpolated(rows):
    for target in Track.of(rows).by_target().values():
        earlier = None
        for row in target:
            if earlier and (gap := row.frame - earlier.frame) <= LONGEST_GAP + 1:
                for n in range(1, gap):
                    box = earlier.box.towards(row.box, n / gap)
                    yield Row(earlier.frame + n, 0, row.id, box, 1, "tracked")
            yield (earlier := row)


def peer(kind, scene, every):
    import supervision

    size = open_recording(scene.footage).size
    table, tracker = read_detections(scene.detections, size), kind()
    for frame in range(0, max(table) + 1, every):
        boxes, scores = table.get(frame, (np.zeros((0, 4)), np.zeros(0)))
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        found = tracker.update(supervision.Detections(corners, confidence=scores))
        for id, box in zip(found.tracker_id, found.xyxy, strict=True):
            if id >= 0:
                yield Row(frame, 0, str(id), Box.from_corners(*box), 1, "tracked")


def crowds():
    """IDF1 from each clip's own detections, of every frame and of every fifth. The peers are from
    the package `trackers`, at its defaults, with gaps of up to 30 frames interpolated. lockon's
    settings were chosen on eth-sunnyday and tud-campus, and then revised with the errors on all
    four in view. Pace is the video's length over the CPU time of one thread, decoding included."""
    from trackers import ByteTrackTracker, OCSORTTracker

    scenes, rows = scenes_in(parser(crowds.__doc__).parse_args().dataset), []
    for every in 1, 5:
        for name, kind in ("ByteTrack", ByteTrackTracker), ("OC-SORT", OCSORTTracker):
            scores = [s.scored(interpolated(peer(kind, s, every))).idf1 for s in scenes]
            rows.append([name, every, *scores, float(np.mean(scores)), ""])
        scores, paces = [], []
        for scene in scenes:
            began = time.process_time()
            track = scene.tracked(every, threads=1)
            paces.append(open_recording(scene.footage).times[-1] / (time.process_time() - began))
            scores.append(scene.scored(track).idf1)
        rows.append(["lockon", every, *scores, float(np.mean(scores)), f"{min(paces):.1f}"])
    show("IDF1", ["tracker", "every", *(s.name for s in scenes), "mean", "lowest pace"], rows)


def by_example(folder):
    labels = np.genfromtxt(folder / "points.csv", delimiter=",", skip_header=1)
    track = Track.of(lockon.track(folder / "video.mp4", like=Box.from_centre(*labels[0, 2:6])))
    reach = {id: max(10, max(sides) / 2) for id, *sides in labels[labels[:, 0] == 0][:, [1, 4, 5]]}
    labels, pairs = labels[(labels[:, 0] > 0) & (labels[:, 6] > 0)], Counter()
    for frame in np.unique(labels[:, 0]):
        here, rows = labels[labels[:, 0] == frame], track.span(frame, frame)
        rows = rows.take(rows.found)
        reaches = [[reach.get(id, reach[1])] for id in here[:, 1]]
        apart = np.linalg.norm(here[:, None, 2:4] - rows.centres, axis=2) / reaches
        for label, row in zip(*linear_sum_assignment(np.minimum(apart, 1)), strict=True):
            pairs[here[label, 1], rows.ids[row]] += apart[label, row] <= 1
    objects = np.unique(labels[:, 1])
    counts = np.array([[pairs[id, found] for found in track.targets] for id in objects])
    by_one = counts[linear_sum_assignment(-counts)].sum()
    return [counts.sum() / len(labels), by_one / len(labels), len(track.targets) / len(objects)]


def beside_trackpy(video, example):
    import trackpy

    trackpy.quiet()
    began = time.process_time()
    ours = Track.of(lockon.track(video, like=example))
    middle = time.process_time()
    frames = [frame.rgb()[..., 1] for frame in open_recording(video).frames()]
    theirs = trackpy.link(
        trackpy.batch(frames, 11, invert=True, minmass=20, processes=1), 5, memory=3
    )
    times = middle - began, time.process_time() - middle
    theirs = trackpy.filter_stubs(theirs, 25).reset_index(drop=True)
    for frame, rows in theirs.groupby("frame"):
        places = rows[["x", "y"]].to_numpy()[:, None] + 0.5
        apart = np.linalg.norm(places - ours.span(frame, frame).centres, axis=2)
        theirs.loc[rows.index, "apart"] = apart.min(1)
    means = theirs.groupby("particle").transform("mean")
    sharp = theirs[(means["mass"] > 50) & (means["size"] < 2.6) & (means["ecc"] < 0.3)]
    return [
        [
            name,
            rows.particle.nunique(),
            (rows.apart < 3).mean(),
            len(ours.targets),
            times[0] / times[1],
        ]
        for name, rows in (("after its filter", sharp), ("before", theirs))
    ]


def cost(count):
    """Give the CPU seconds of a frame with so many wandering dots."""
    places = 30 + 45.0 * np.array([divmod(number, 10) for number in range(count)])
    detector, tracker = like_detector([Box.from_centre(*places[0], 16, 16)]), MultiTracker()
    tracker.crowd, steps, spent = Crowd(detector.settings), np.random.default_rng(0), 0
    for index in range(40):
        image = Image.new("L", (640, 480), 200)
        for place in places:
            ImageDraw.Draw(image).circle(tuple(place), 6, 40)
        places += steps.normal(size=places.shape)
        frame, began = Frame(index, 0, Picture.of(image)), time.process_time()
        results = tracker.update(frame.picture, detections=detector.detect(frame))
        spent += (index >= 10) * (time.process_time() - began)
    assert len(results) == count
    return spent / 30


def like():
    """`--like` from the first target's box alone. A label is held by a tracked row within half its
    start box's longer side, and no row holds two. "By one track" gives each object only its best
    track. Settings were chosen with all these clips in view. trackpy runs as in its walkthrough,
    without numba, and a row of its is found within 3 px. Its filter keeps the tracks that are
    sharp and round, and all must last 25 frames."""
    options = parser(like.__doc__)
    options.add_argument("--particles", type=Path, help="a folder with trackpy's particles.mp4")
    chosen = options.parse_args()
    folders = sorted([*chosen.dataset.glob("animal-*"), *chosen.dataset.glob("micro-*")])
    rows = [[folder.name, *by_example(folder)] for folder in folders]
    rows.append(["mean", *np.mean([row[1:] for row in rows], 0)])
    show("Animals and cells", ["clip", "held", "by one track", "tracks per object"], rows)
    if chosen.particles:
        header = ["trackpy", "its tracks", "its rows found", "lockon's tracks", "time ratio"]
        show(
            "Particles",
            header,
            beside_trackpy(chosen.particles / "particles.mp4", (461.4, 338, 12, 12)),
        )
    one, hundred = cost(1), cost(100)
    show(
        "Cost of a frame",
        ["one, ms", "100, ms", "ratio"],
        [[1e3 * one, 1e3 * hundred, hundred / one]],
    )
