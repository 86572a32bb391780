"""Why a number is withheld, and what to do about it, in the words that every output uses."""

_STATE_RATE = "state the rate at which they were captured (--fps)"
_IF_FIXED = "if the camera was fixed, say so (--fixed-camera, or the studio's box)"

LOST = "the target is lost; give its box there and track again"
ABSENT = "the target is marked absent"
CUT_OFF = "the edge of the picture cuts the target off"
OFF_PLANE = "the target is beyond the plane's horizon; check the plane's points"
NO_ORIGIN = "the origin cannot be placed in the scale's frame; set both on one frame"
TURNED_AWAY = (
    "the camera has turned too far from the view that positions are given in; draw the scale on a"
    " frame nearer to this one"
)
PARALLAX = (
    "the camera travels, and what the scale was drawn on cannot be followed here; draw it on"
    " something beside the target that stays in view"
)
REPEATED = "the frame repeats the one before"
STALE = "the row is from before the latest edits; finish tracking in the studio"

GUESSED_RATE = f"the frames have no times, and the time column is a guess; {_STATE_RATE}"
UNEVEN = f"frames are repeated or dropped, so their stamps are wrong; {_STATE_RATE}"
UNSEEN_DROPS = (
    "the video drops frames, and the target does not move steadily enough here to show which;"
    " use a recording that keeps its frames' times"
)


def of_camera(cause: str) -> str:
    """Add the remedy to the cause of a break in the camera's path."""
    return cause if cause == PARALLAX else f"{cause}; {_IF_FIXED}"
