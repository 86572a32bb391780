"""Measuring tracks without their video: calibration, zones, the files and the report."""

import csv
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from footage import lockon
from scipy.spatial.transform import Rotation

from lockon import Box, LockonError, Row, measure
from lockon.aligning.homography import project, similarity
from lockon.measuring.measurement import measurement
from lockon.measuring.surveying.scene import CameraPath
from lockon.measuring.surveying.survey import Survey
from lockon.tracks.calibration import Calibration, Line
from lockon.tracks.file import write_track
from lockon.tracks.footage import Footage
from lockon.tracks.track import Track

HEADER = "frame,time,id,x_m,y_m,vx_m_s,vy_m_s,speed_m_s,ax_m_s2,ay_m_s2,heading_deg,distance_m,zone,status,note"  # noqa: E501
SLANT = np.array([[300, -60, 100], [10, -120, 320], [0.02, 0.4, 1]])
"""From metres on a floor to pixels."""


def rows_of(points, id="1", fps=30, statuses=None):
    statuses = statuses or {}
    return [
        Row(n, n / fps, id, Box.from_centre(*point, 20, 20), 1.0, statuses.get(n, "tracked"))
        for n, point in enumerate(points)
    ]


def walk(count=61):
    """From 100,200 to the right at 60 px a second."""
    return np.c_[100 + 2 * np.arange(count), np.full(count, 200)]


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.fixture(autouse=True)
def walk_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_track(Track.of(rows_of(walk())), "t.csv")


def test_the_command_writes_the_documented_columns():
    lockon("measure", "t.csv", "--scale", "0,0,0,200,1", "-o", "m.csv")
    assert Path("m.csv").read_text().splitlines()[0] == HEADER
    last = table("m.csv")[-1]
    found = [float(last[name]) for name in ("x_m", "y_m", "speed_m_s", "distance_m", "heading_deg")]
    assert found == pytest.approx([1.1, 1.0, 0.3, 0.6, 0], abs=1e-4)
    in_pixels = lockon("measure", "t.csv", "-o", "-").stdout
    assert in_pixels.splitlines()[0] == HEADER.replace("_m", "_px")


@pytest.mark.parametrize(
    ("options", "end"),
    [
        ({"origin": (100, 250)}, (120, -50)),
        ({"origin": (100, 250), "y_up": True}, (120, 50)),
        ({"origin": (100, 200), "x_axis": (104, 203), "y_up": True}, (96, 72)),
        ({"origin": (100, 250), "x_axis": (0, 250), "y_up": True}, (-120, 50)),
    ],
)
def test_origin_and_axes(options, end):
    motion = measure("t.csv", **options)
    assert (motion["x"][-1], motion["y"][-1]) == pytest.approx(end, abs=1e-3)


@pytest.mark.parametrize(("y_up", "sign"), [(None, 1), (True, 1), (False, -1)])
def test_a_plane_seen_at_an_angle_gives_its_own_metres_unless_y_is_turned_over(y_up, sign):
    corners = np.array([(0, 0), (1.2, 0), (1.2, 0.8), (0, 0.8), (0.5, 0.3)])
    points = np.c_[project(SLANT, corners), corners]
    lines = [";".join(f"{value:.4f}".replace(".", ",") for value in point) for point in points]
    Path("p.csv").write_text("\n".join(["Floor", "X (px);Y (px);X (m);Y (m)", *lines]))
    path = np.arange(40)[:, None] / 30 * (0.6, 0.45)
    motion = measure(rows_of(project(SLANT, path)), plane="p.csv", y_up=y_up)
    assert np.c_[motion["x"], motion["y"]] == pytest.approx(path * (1, sign), abs=1e-4)
    assert motion["speed"] == pytest.approx(0.75, rel=1e-3)


def test_zones_of_each_shape_give_names_times_and_entries():
    Path("z.csv").write_text(
        "zone,x,y,w,h,r\nbox,109,100,30,200,\nring,150,200,,,15\n"
        "=wedge,199,100,,,\n=wedge,300,200,,,\n=wedge,199,300,,,\n"
    )
    motion = measure("t.csv", zones="z.csv")
    assert motion["zone"][[0, 5, 19, 25, 60]].tolist() == ["", "box", "box|ring", "ring", "=wedge"]
    assert motion.summary()["1"]["zones"]["box"] == {"seconds": pytest.approx(0.5), "entries": 1}
    assert motion.csv_text().splitlines()[-1].endswith(",'=wedge,tracked,")


@pytest.mark.parametrize("between", [["nest,0,0", "nest,9,0", "nest,0,9"], ["arm,105,190"]])
def test_two_polygons_of_one_name_are_two_areas(between):
    def square(left):
        return [f"arm,{left + x},{190 + y}" for x, y in ((0, 0), (20, 0), (20, 20), (0, 20))]

    Path("z.csv").write_text("\n".join(["zone,x,y", *square(105), *between, *square(175)]))
    stays = measure("t.csv", zones="z.csv").summary()["1"]["zones"]
    assert stays["arm"] == {"seconds": pytest.approx(20 / 30), "entries": 2}


def test_survey_coordinates_keep_their_millimetres():
    corners = [(0, 0, 500000, 5400000), (300, 0, 500003, 5400000)]
    corners += [(300, 300, 500003, 5400003), (0, 300, 500000, 5400003)]
    measure(rows_of(walk() + 0.5), plane=corners).write_csv("m.csv")
    first = table("m.csv")[0]
    assert (float(first["x_m"]), float(first["y_m"])) == (500001.005, 5400002.005)


def test_lengths_are_given_and_asked_for_in_any_unit():
    lockon("measure", "t.csv", "--scale", "0,0,0,200,30 cm", "--unit", "µm", "-o", "m.csv")
    assert float(table("m.csv")[0]["speed_um_s"]) == pytest.approx(90_000)
    assert measure("t.csv", scale=(0, 0, 0, 200, "50um")).shown_unit == ("um", pytest.approx(1e6))


def test_what_stands_on_a_plane_is_placed_by_its_base_unless_the_centre_is_asked_for():
    corners = np.array([(0, 0), (1.2, 0), (1.2, 0.8), (0, 0.8)])
    plane, path = np.c_[project(SLANT, corners), corners], np.arange(30)[:, None] * (0.02, 0.015)
    rows = [
        Row(n, n / 30, "1", Box(x - 10, y - 60, 20, 60), 1.0, "tracked")
        for n, (x, y) in enumerate(project(SLANT, path))
    ]
    motion = measure(rows, plane=plane)
    assert motion.target().positions == pytest.approx(path, abs=1e-3)
    assert any("--at centre" in note for note in motion.notes)
    assert (measure(rows, plane=plane, at="centre")["y"] > path[:, 1] + 0.1).all()


def test_rows_without_a_position_say_why_and_so_does_the_report():
    statuses = dict.fromkeys(range(10, 20), "absent") | dict.fromkeys(range(40, 55), "lost")
    write_track(Track.of(rows_of(walk(), statuses=statuses)), "t.csv")
    lockon("measure", "t.csv", "-o", "m.csv", "--report", "m.html")
    rows = table("m.csv")
    assert all(bool(row["x_px"]) != bool(row["note"]) for row in rows)
    assert "is lost" in rows[45]["note"]
    assert "frames 10-19: the target is marked absent" in Path("m.html").read_text("utf-8")


def test_lost_rows_are_filled_and_absent_ones_are_not():
    statuses = {10: "lost", 11: "lost", 30: "absent"} | dict.fromkeys(range(40, 55), "lost")
    motion = measure(rows_of(walk(), statuses=statuses))
    assert motion["status"][[10, 30, 45]].tolist() == ["filled", "absent", "lost"]
    assert motion["x"][[10, 30, 45]] == pytest.approx([120, np.nan, np.nan], nan_ok=True)


@pytest.mark.parametrize("footage", [Footage((200, 300)), None])
def test_a_box_that_the_edge_cuts_gives_no_position(footage):
    rows = [
        Row(row.frame, row.time, "1", row.box.clipped((200, 300)), 1.0, "tracked")
        for row in rows_of(walk(54))
    ]
    motion = measure(Track.of(rows, footage))
    assert np.isnan(motion["x"][46:]).all()
    assert motion["speed"][:45] == pytest.approx(60)
    assert "the edge of the picture" in motion.notes[-1]


def test_times_with_three_decimals_do_not_shake_the_speed():
    rows = [
        Row(r.frame, round(r.time, 3), "1", r.box, 1, "tracked") for r in rows_of(walk(), fps=240)
    ]
    assert measure(rows, smoothing=0)["speed"] == pytest.approx(480, rel=1e-3)


def test_the_report_stands_alone_and_keeps_names_as_text():
    name = "<script>alert(1)</script>"
    never = rows_of(walk(5), "never", statuses=dict.fromkeys(range(5), "lost"))
    write_track(Track.of(rows_of(walk()) + rows_of(walk() + 30, name) + never), "t.csv")
    Path("z.csv").write_text(f"zone,x,y,r\n{name},150,200,20\n")
    outputs = "-o", "m.csv", "--report", "m.html", "--distances", "d.csv"
    lockon("measure", "t.csv", "--zones", "z.csv", *outputs)
    page = Path("m.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert not re.search(r'(href|src)="(?!data:)|\bnan\b', re.sub(r"base64,[^\"]*", "", page))
    assert float(re.search(r"velocity\s(\S+)\s±", page)[1]) == pytest.approx(60)
    apart = [float(row["distance_px"]) for row in table("d.csv") if row["distance_px"]]
    assert apart == pytest.approx([30 * np.sqrt(2)] * 61)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--scale", "1,2,3"], "X1,Y1,X2,Y2,METRES"),
        (["--scale", "5,5,5,5,1"], "a pixel apart"),
        (["--scale", "0,0,5,5,-1"], "above 0"),
        (["--origin", "nan,0"], "not finite"),
        (["--x-axis", "4,5"], "origin"),
        (["--smoothing", "-1"], "0 or more"),
        (["--plane", "square.csv", "--scale", "0,0,5,5,1"], "not both"),
        (["--plane", "crossed.csv"], "belong together"),
        (["--plane", "line.csv"], "one line"),
        (["--zones", "thin.csv"], "line 2: the zone a needs three"),
        (["--zones", "bow.csv"], "sides of the zone pen cross"),
        (["--scale", "0,0,5,5,3furlongs"], "not a unit of length"),
        (["--unit", "cm"], "need a scale"),
        (["--report", "m.pdf"], r"\.html"),
        (["--distances", "t.csv", "--overwrite"], "is an input"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(options, cause):
    Path("square.csv").write_text("x,y,x_m,y_m\n0,0,0,0\n90,0,1,0\n90,90,1,1\n0,90,0,1\n")
    Path("crossed.csv").write_text("x,y,x_m,y_m\n0,0,0,0\n90,0,1,0\n80,90,0,1\n0,95,1,1\n")
    Path("line.csv").write_text("x,y,x_m,y_m\n0,0,0,0\n40,0,1,0\n90,0,1,1\n0,90,0,1\n")
    Path("bow.csv").write_text("zone,x,y\npen,0,0\npen,9,0\npen,0,9\npen,9,9\n")
    Path("thin.csv").write_text("zone,x,y\na,0,0\na,5,5\n")
    with pytest.raises(LockonError, match=cause):
        lockon("measure", "t.csv", "-o", "m.csv", *options)
    assert not Path("m.csv").exists()


def test_a_camera_that_turns_too_far_gives_no_metres_there_and_its_own_pixels_without_a_scale():
    lens = similarity((160, 120), 300)
    turns = Rotation.from_rotvec(np.radians(np.arange(0, 120, 7))[:, None] * (0, 1, 0))
    poses, zeros = lens @ turns.as_matrix() @ np.linalg.inv(lens), np.zeros(18)
    camera = CameraPath(0, poses, zeros.astype(int), zeros, zeros, {}, True)
    surveyed = Survey.of_boxes(Track.of(rows_of([(160, 120)] * 18)))
    surveyed = replace(surveyed, camera=camera, camera_checked=True)
    scaled = measurement(surveyed, Calibration(Line((0, 0, 100, 0), 1), smoothing=0))
    assert scaled["x"][:9] == pytest.approx(1.6 + 3 * np.tan(np.radians(np.arange(0, 60, 7))))
    assert "frames 9-17: the camera has turned too far" in scaled.notes[-1]
    assert measurement(surveyed, Calibration())["x"] == pytest.approx(160)
