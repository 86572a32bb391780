"""Keyframes to paste into After Effects, Nuke and Fusion: a corner pin, or a box's movement."""

import numpy as np

from lockon.core.geometry import Floats
from lockon.exports.editing.pins import Pin, only_pin, shown_frames, timeline_rate
from lockon.exports.material import Material


def _on_timeline(material: Material) -> Pin:
    return only_pin(material).conformed(shown_frames(material.video))


def after_effects(material: Material) -> str:
    """Pixels from the top left, degrees clockwise, and frames from 0."""
    pin, (width, height) = _on_timeline(material), material.video.size
    properties: dict[str, tuple[str, Floats]] = {}
    if pin.is_plane:
        for number, corner in enumerate((0, 1, 3, 2), 1):
            name = f"Effects\tADBE Corner Pin #1\tADBE Corner Pin-000{number}"
            properties[name] = "X pixels\tY pixels", pin.corners[:, corner]
    else:
        ones = np.ones(len(pin.frames))
        position, scale = np.c_[pin.points, 0 * ones], 100 * np.c_[pin.scales, pin.scales, ones]
        properties["Transform\tPosition"] = "X pixels\tY pixels\tZ pixels", position
        properties["Transform\tScale"] = "X percent\tY percent\tZ percent", scale
        properties["Transform\tRotation"] = "degrees", pin.angles[:, None]
    lines = [
        "Adobe After Effects 8.0 Keyframe Data",
        "",
        f"\tUnits Per Second\t{float(timeline_rate(material.video)):.5g}",
        f"\tSource Width\t{width}",
        f"\tSource Height\t{height}",
        "\tSource Pixel Aspect Ratio\t1",
        "\tComp Pixel Aspect Ratio\t1",
        "",
    ]
    for name, (units, rows) in properties.items():
        lines += [name, f"\tFrame\t{units}\t"]
        for frame, row in zip(pin.frames, rows, strict=True):
            lines.append("\t".join(["", str(frame), *(f"{value:.3f}" for value in row), ""]))
        lines.append("")
    return "\r\n".join([*lines, "", "End of Keyframe Data", ""])


def nuke(material: Material) -> str:
    """Pixels from the bottom left, degrees anticlockwise, and frames from 1."""
    pin, height = _on_timeline(material), material.video.size[1]

    def curve(values: Floats) -> str:
        keys = (
            f"x{frame + 1} {value:.5f}" for frame, value in zip(pin.frames, values, strict=True)
        )
        return f"{{curve L {' '.join(keys)}}}"

    if pin.is_plane:
        node, knobs = "CornerPin2D", {}
        for number, corner in enumerate((3, 2, 1, 0), 1):
            x, y = pin.corners[:, corner].T
            knobs[f"to{number}"] = f"{curve(x)} {curve(height - y)}"
        knobs["from1"], knobs["from2"] = "0 0", "{input.width} 0"
        knobs["from3"], knobs["from4"] = "{input.width} {input.height}", "0 {input.height}"
    else:
        node, centre = "Transform", pin.reference.mean(0)
        x, y = (pin.points - centre).T
        knobs = {
            "translate": f"{curve(x)} {curve(-y)}",
            "rotate": curve(-pin.angles),
            "scale": curve(pin.scales),
            "center": f"{centre[0]:.3f} {height - centre[1]:.3f}",
        }
    body = "".join(f" {knob} {{{value}}}\n" for knob, value in knobs.items())
    paste = "set cut_paste_input [stack 0]\npush $cut_paste_input\n"
    return f"{paste}{node} {{\n{body} name {pin.name}\n}}\n"


def fusion(material: Material) -> str:
    """Shares of the frame from the bottom left, degrees anticlockwise, and frames from 0."""
    pin, size, tools = _on_timeline(material), material.video.size, []

    def tool(name: str, kind: str, table: str, entries: list[str]) -> str:
        """Add a tool, and give an input that reads its value."""
        body = "".join(f"\t\t\t\t{entry},\n" for entry in entries)
        tools.append(f"\t\t{name} = {kind} {{\n\t\t\t{table} = {{\n{body}\t\t\t}},\n\t\t}},\n")
        return f'Input {{ SourceOp = "{name}", Source = "Value" }}'

    def spline(name: str, values: Floats) -> str:
        keys = [
            f"[{frame}] = {{ {value:.7f}, Flags = {{ Linear = true }} }}"
            for frame, value in zip(pin.frames, values, strict=True)
        ]
        return tool(pin.name + name, "BezierSpline", "KeyFrames", keys)

    def path(name: str, points: Floats) -> str:
        x, y = (points / size).T
        axes = [f"X = {spline(name + 'X', x)}", f"Y = {spline(name + 'Y', 1 - y)}"]
        return f"{name} = {tool(pin.name + name, 'XYPath', 'Inputs', axes)}"

    if pin.is_plane:
        names = "TopLeft", "TopRight", "BottomRight", "BottomLeft"
        inputs = [path(name, pin.corners[:, number]) for number, name in enumerate(names)]
    else:
        centre = pin.reference.mean(0)
        x, y = centre / size
        inputs = [
            path("Center", pin.points - centre + np.divide(size, 2)),
            f"Pivot = Input {{ Value = {{ {x:.7f}, {1 - y:.7f} }} }}",
            f"Angle = {spline('Angle', -pin.angles)}",
            f"Size = {spline('Size', pin.scales)}",
        ]
    tool(pin.name, "CornerPositioner" if pin.is_plane else "Transform", "Inputs", inputs)
    listed = "".join(reversed(tools))
    return f'{{\n\tTools = ordered() {{\n{listed}\t}},\n\tActiveTool = "{pin.name}"\n}}\n'
