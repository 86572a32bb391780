"""Load a track file in trackpy, napari and movement.

    python examples/other_tools.py track.csv

It needs those three packages, but not lockon.
"""

import sys

import pandas as pd
import trackpy
from movement.io import load_bboxes
from movement.kinematics import compute_speed
from napari.layers import Tracks

rows = pd.read_csv(sys.argv[1], dtype={"id": str}).dropna(subset="x")
# These tools want centres, and put a pixel's middle at whole numbers, where lockon has its corner.
rows = rows.assign(x=rows.x + rows.w / 2 - 0.5, y=rows.y + rows.h / 2 - 0.5)
rows["particle"], names = pd.factorize(rows.id)

print(trackpy.emsd(rows[["frame", "particle", "x", "y"]], mpp=1, fps=1, max_lagtime=3))

layer = Tracks(rows[["particle", "frame", "y", "x"]].to_numpy())  # for viewer.add_layer
print(len(set(layer.data[:, 0])), "tracks in napari")

frames = range(rows.frame.max() + 1)
wide = rows.pivot(index="frame", columns="particle", values=["x", "y", "w", "h"]).reindex(frames)
columns = wide.to_numpy(float).reshape(len(frames), 4, len(names))
boxes = load_bboxes.from_numpy(columns[:, :2], columns[:, 2:], individual_names=list(names))
print(float(compute_speed(boxes.position).mean()), "pixels a frame in movement")
