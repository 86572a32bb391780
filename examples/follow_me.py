"""Steer towards a target: turn to keep it in the middle, and drive to keep its size.

    python examples/follow_me.py rtsp://camera/stream 198,214,34,81 640

The last number is the picture's width. A camera's number or a file will do for the address.
"""

import sys

import lockon


def drive(turn, forward):
    """Put your robot's or gimbal's call here. Both are from -1 to 1."""
    print(f"turn {turn:+.2f}  forward {forward:+.2f}")


source, first, width = sys.argv[1], lockon.Box.parse(sys.argv[2]), float(sys.argv[3])
try:
    for row in lockon.track(source, first):  # on a stream, each row is of the newest frame
        if row.found:
            drive(2 * row.box.centre[0] / width - 1, max(-1, 1 - row.box.h / first.h))
        else:
            drive(0, 0)
finally:
    drive(0, 0)
