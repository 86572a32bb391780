import math
from dataclasses import replace

import numpy as np
import pytest

from lockon import Box, Given, LockonError, Row
from lockon.tracks.file import read_track, track_text, write_track
from lockon.tracks.footage import Footage
from lockon.tracks.given import read_given
from lockon.tracks.packed import pack, unpack
from lockon.tracks.sheet import split_line
from lockon.tracks.track import Track

ROWS = [
    Row(0, 0.0, "=1+1", Box(1.125, 2, 3, 4), 1.0, "given"),
    Row(1, 0.04, "=1+1", Box(1.5, 2, 3, 4), 0.5, "tracked"),
    Row(2, 0.08, "=1+1", None, 0.07, "lost"),
]
FORMAT_1 = """frame,time,id,x,y,w,h,score,status
0,0.000,'=1+1,1.125,2.00,3.00,4.00,1.000,given
1,0.040,'=1+1,1.50,2.00,3.00,4.00,0.500,tracked
2,0.080,'=1+1,,,,,0.070,lost
"""


def test_a_track_is_written_with_its_nine_columns_first_and_formulas_as_text():
    assert track_text(Track.of(ROWS, Footage((64, 48), "0123456789ab"))).splitlines() == [
        "frame,time,id,x,y,w,h,score,status,footage,candidates,outline,reason,corners,glimpses",
        "0,0.000000,'=1+1,1.125,2.00,3.00,4.00,1.000,given,64x48-0123456789ab,,,,,",
        "1,0.040000,'=1+1,1.50,2.00,3.00,4.00,0.500,tracked,64x48-0123456789ab,,,,,",
        "2,0.080000,'=1+1,,,,,0.070,lost,64x48-0123456789ab,,,,,",
    ]


@pytest.mark.parametrize("name", ["t.csv", "t.json"])
def test_reasons_corners_and_a_guessed_rate_are_kept(tmp_path, name):
    corners = -1.125, 2.0, 4.0, 2.0, 4.0, 6.0, 1.0, 6.5
    rows = [replace(ROWS[1], reason="filled", corners=corners), replace(ROWS[2], reason="left")]
    track = Track.of(rows, Footage((64, 48), "ab", rate_guessed=True))
    write_track(track, tmp_path / name)
    assert read_track(tmp_path / name) == track == unpack(pack(track))
    assert list(track) == rows
    assert track.resized((64, 48), (128, 48))[0].corners[:4] == (-2.25, 2, 8, 2)


def test_a_track_of_nine_columns_is_read_whole(tmp_path):
    (tmp_path / "t.csv").write_text(FORMAT_1)
    assert list(read_track(tmp_path / "t.csv")) == ROWS
    assert read_given(tmp_path / "t.csv") == [Given(ROWS[0].box, 0, "=1+1")]


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
def test_a_json_track_gives_its_boxes(tmp_path, name):
    write_track(Track.of(ROWS), tmp_path / name)
    assert read_given(tmp_path / name) == [Given(ROWS[0].box, 0, "=1+1")]


def test_rows_of_two_clips_are_not_one_track(tmp_path):
    first, second = (
        track_text(Track.of([row], Footage((64, 48), digest)))
        for row, digest in zip(ROWS, "ab", strict=False)
    )
    (tmp_path / "t.csv").write_text(first + second)
    with pytest.raises(LockonError, match="line 4 is of other footage"):
        read_track(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("columns", "cells", "frame", "id"),
    [
        ("frame_id,track_id", "7,a", 7, "a"),
        ("Frame no.,Target ID", "7,2.0", 7, "2"),
        ("frame,frame_id", "7,8", 7, None),
        ("Time (s),confidence", "1.5,0.9", "1.5s", None),
        ("time,note", "1:05.5,ok", "1:05.5", None),
        ("time", "10", "10s", None),
    ],
)
def test_frames_and_ids_are_found_under_other_names(tmp_path, columns, cells, frame, id):
    (tmp_path / "b.csv").write_text(f"{columns},x,y,w,h\n{cells},1,2,3,4")
    assert read_given(tmp_path / "b.csv") == [Given((1, 2, 3, 4), frame, id)]


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ("1,2,3,4", ["1", "2", "3", "4"]),
        ("1.5, 2,3", ["1.5", "2", "3"]),
        ('"1,5";2;', ["1,5", "2"]),
        ("1,5\t2", ["1,5", "2"]),
        (" ,,", []),
    ],
)
def test_a_comma_that_separates_nothing_stays_in_its_cell(line, cells):
    assert split_line(line) == cells


def test_three_decimals_after_a_comma_are_read_where_other_cells_show_the_way(tmp_path):
    (tmp_path / "b.csv").write_text("x;y;w;h\n1,125;2,5;3;4")
    assert read_given(tmp_path / "b.csv") == [Given((1.125, 2.5, 3, 4))]


@pytest.mark.parametrize("cell", ["1,010.5", "1.010,5", "1\N{NO-BREAK SPACE}010,5"])
def test_thousands_beside_decimals_are_not_ambiguous(tmp_path, cell):
    (tmp_path / "b.csv").write_text(f"x;y;w;h\n{cell};2;3;4", encoding="utf-8")
    assert read_given(tmp_path / "b.csv") == [Given((1010.5, 2, 3, 4))]


def test_a_frame_may_be_any_whole_number():
    assert [type(Given((1, 2, 3, 4), n).frame) for n in (2.0, np.int64(2))] == [int, int]


@pytest.mark.parametrize("frame", [2.5, -1, math.inf, math.nan, [2]])
def test_other_frames_are_refused(frame):
    with pytest.raises(LockonError, match="a frame is a whole number"):
        Given((1, 2, 3, 4), frame)


@pytest.mark.parametrize(
    "content",
    [
        "id,x,y,w,h\nbé,1.5,2,3,4\n".encode(),
        "ID;X;Y;W;H\r\nbé;1,5;2;3;4\r\n;;;;\r\n".encode("cp1252"),
        "My boxes\n\n id \tx\ty\twidth\theight\nbé\t1.5\t2\t3\t4".encode("utf-16"),
        'sep=,\nh,w,y,x,id,note\n\n"4","3","2","1.5","bé","a, b"\n'.encode("utf-8-sig"),
    ],
)
def test_boxes_are_read_as_people_save_them(tmp_path, content):
    (tmp_path / "b.csv").write_bytes(content)
    assert read_given(tmp_path / "b.csv") == [Given((1.5, 2, 3, 4), None, "bé")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3,4", "header"),
        ("x,y,w,h", "no boxes"),
        ("id,x,y,w,h\na,1,2,3,4\nTotal,1,2,3,4", "totals"),
        ("x;y;w;h\n1.200;2,5;3;4", "thousands"),
        ("x,y,w,h\n1,2,a,4", "line 2: w"),
        ("x,y,w,h\n1,5,2,3,4", "more cells"),
        ("x;y;w;h\n1,234;2;3;4", "thousands"),
        ("frame,x,y,w,h\n1.5,1,2,3,4", "whole"),
        ("Bild,x,y,w,h\n7,1,2,3,4", "'bild' is not understood"),
        ("time_ms,x,y,w,h\n700,1,2,3,4", "'time_ms' is not understood"),
        ("image,x,y,w,h\n007.png,1,2,3,4", "'image' is not understood"),
        ("frame,animal,x,y,w,h\n0,a,1,2,3,4\n9,a,1,2,3,4", "'animal' is not understood"),
        ("frame_id,frame_no,x,y,w,h\n7,8,1,2,3,4", "two columns for frame"),
    ],
)
def test_a_bad_table_names_its_cause(tmp_path, text, cause):
    (tmp_path / "b.csv").write_text(text)
    with pytest.raises(LockonError, match=cause):
        read_given(tmp_path / "b.csv")


def test_a_table_may_give_corners_in_place_of_boxes(tmp_path):
    (tmp_path / "b.csv").write_text("id;corners\nsign;1,5 2 30 2 30 40 1 40")
    assert read_given(tmp_path / "b.csv")[0].prompt.corners == (1.5, 2, 30, 2, 30, 40, 1, 40)


def test_a_tracks_absences_are_marks_unless_the_tracker_ends_them(tmp_path):
    statuses = "given", "absent", "given", "absent", "tracked", "absent"
    rows = (replace(ROWS[0], frame=n, status=status) for n, status in enumerate(statuses))
    write_track(Track.of(rows), tmp_path / "t.csv")
    marks = [(entry.frame, entry.absent) for entry in read_given(tmp_path / "t.csv")]
    assert marks == [(0, False), (1, True), (2, False), (5, True)]
