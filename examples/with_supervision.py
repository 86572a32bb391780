"""Detect people on every tenth frame, follow them in between, and draw them with supervision.

    python examples/with_supervision.py street.mp4 people.gif

It needs lockon's detect extra and supervision, and downloads the detector.
"""

import sys

import av
import numpy as np
import supervision as sv
from PIL import Image

import lockon
from lockon.planning.hub import HubDetector

detector, tracker = HubDetector("facebook/detr-resnet-50", ["person"]), lockon.MultiTracker()


def people(image):
    """Any detector will do that gives supervision's detections, as those of Ultralytics can."""
    rows = np.reshape(detector(image), (-1, 5))
    return sv.Detections(sv.xywh_to_xyxy(rows[:, :4]), confidence=rows[:, 4])


pictures = []
with av.open(sys.argv[1]) as video:
    for number, frame in enumerate(video.decode(video=0)):
        image = frame.to_ndarray(format="rgb24")
        results = tracker.update(image, detections=None if number % 10 else people(image))
        found = {id: result.box.corners for id, result in results.items() if result.found}
        tracked = sv.Detections(
            np.reshape([*found.values()], (-1, 4)), tracker_id=np.array([*found])
        )
        boxes = sv.BoxAnnotator(color_lookup=sv.ColorLookup.TRACK)
        pictures.append(Image.fromarray(boxes.annotate(image, tracked)))
pictures[0].save(sys.argv[2], save_all=True, append_images=pictures[1:], duration=40)
print(len(found), "people in the last frame")
