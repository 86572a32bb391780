import io
import threading
from contextlib import closing

import httpx
import numpy as np
import pytest
from footage import number_of, numbered, walk, write
from PIL import Image

from lockon import LockonError, MultiTracker, exports
from lockon.core.prompt import Prompt
from lockon.media import source
from lockon.studio.editor import editing
from lockon.studio.routes import studio_routes
from lockon.studio.server import serving
from lockon.studio.workspace import Workspace


@pytest.fixture
def workspace(tmp_path, model, monkeypatch):
    monkeypatch.setattr(source, "HELD_PIXELS", 128 * 64 * 8)
    (folder := tmp_path / "videos").mkdir()
    video = write(folder / "a.mkv", numbered(60), "libx265", options={"g": "16"})
    with closing(Workspace(video, None, MultiTracker(model))) as workspace:
        yield workspace


@pytest.fixture
def client(workspace):
    with (
        serving(studio_routes(workspace), browser=False) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        yield client


def change(client, action, **details):
    revision = client.get("api/state").json()["revision"]
    return client.post(
        "api/change", json={"revision": revision, "action": action, **details}
    ).json()


def test_only_the_page_with_the_token_is_served(client):
    assert client.get("api/state").status_code == 200
    assert client.get(client.base_url.copy_with(path="/guess/api/state")).status_code == 403
    assert client.get("api/state", headers={"Host": "other.example"}).status_code == 403
    assert (
        client.post("api/change", headers={"Origin": "http://other.example"}, json={}).status_code
        == 403
    )
    assert client.get("%2e%2e/server.py").status_code == 404


def test_the_frame_shown_is_the_frame_asked_for(client):
    for index in [0, 1, 2, 40, 41, *range(39, 20, -1), 59, 5, 25, 26, 33]:
        assert (
            number_of(np.asarray(Image.open(io.BytesIO(client.get(f"api/frames/{index}").content))))
            == index
        )
    assert client.get("api/frames/60").status_code == 400


def test_a_stale_tab_cannot_overwrite(client):
    change = {
        "revision": client.get("api/state").json()["revision"],
        "action": "add",
        "box": [1, 1, 9, 9],
    }
    assert client.post("api/change", json=change).status_code == 200
    assert "another tab" in client.post("api/change", json=change).json()["error"]
    assert len(client.get("api/state").json()["targets"]) == 1


def test_a_project_is_open_in_one_studio_at_a_time(workspace, model):
    with (
        pytest.raises(LockonError, match="another studio"),
        editing(workspace.current.video, None, MultiTracker(model)),
    ):
        pass


@pytest.mark.parametrize(
    ("typed", "metres"),
    [("2,5", 2.5), (" 2.5 m", 2.5), ("0,125", 0.125), ("two", None), ("-1", None)],
)
def test_a_length_is_read_as_people_type_it(client, typed, metres):
    answer = change(client, "line", points=[[0, 0], [50, 0]], lengths=[typed])
    if metres:
        assert answer["calibration"]["line"]["metres"] == metres
    else:
        assert "length" in answer["error"]


def test_only_videos_beside_the_first_can_be_opened(client, workspace, tmp_path):
    folder = workspace.current.video.parent
    write(folder / "b.MP4", walk(3)[0], format="mp4")
    elsewhere = write(tmp_path / "elsewhere.mp4", walk(3)[0])
    (folder / "notes.txt").write_text("private")
    (folder / "broken.mp4").write_text("not a video")
    change(client, "add", box=[1, 1, 9, 9])
    assert client.get("api/videos").json() == ["a.mkv", "b.MP4", "broken.mp4"]
    for name in "../elsewhere.mp4", str(elsewhere), "notes.txt", "broken.mp4":
        assert "error" in change(client, "open", name=name)
    assert "no model" in change(client, "model", key=1, name=str(tmp_path))["error"]
    assert change(client, "open", name="b.MP4")["targets"] == []
    assert len(client.get("api/video").json()["times"]) == 3
    assert len(change(client, "open", name="a.mkv")["targets"]) == 1


@pytest.fixture
def held_export(monkeypatch):
    """Exports wait, and can be cancelled, until this is set."""
    release, export = threading.Event(), exports.export

    def held(material, format, path):
        while not release.wait(0.01):
            material.progress(0.5)
        return export(material, format, path)

    monkeypatch.setattr(exports, "export", held)
    return release


def finished(client):
    while (export := client.get("api/state").json()["export"])["job"]["running"]:
        threading.Event().wait(0.02)
    return export


def test_an_export_outlasts_a_second_click_and_an_edit_and_says_that_it_is_behind(
    client, held_export
):
    change(client, "add", box=[1, 1, 9, 9])
    assert change(client, "export", format="blur")["export"]["number"] == 1
    assert change(client, "export", format="blur")["export"]["number"] == 1
    change(client, "add", box=[40, 20, 9, 9])
    held_export.set()
    file = finished(client)["file"]
    assert (file["current"], file["hidden_whole"]) == (False, [[1, 59]])
    assert b"ftyp" in client.get("api/download").content[:12]
    change(client, "export", format="csv")
    assert finished(client)["file"]["current"]


def test_a_cancelled_export_says_so_and_leaves_the_one_before(client, held_export):
    change(client, "add", box=[1, 1, 9, 9])
    held_export.set()
    change(client, "export", format="csv")
    finished(client)
    held_export.clear()
    change(client, "export", format="json")
    export = change(client, "cancel_export")["export"]
    assert export["job"]["cancelled"] and export["file"]["name"] == "a-csv.csv"
    assert client.get("api/download").text.startswith("frame,")


def test_boxes_that_are_out_of_date_are_never_blurred_by(client, workspace, throttle):
    change(client, "add", box=[1, 1, 30, 30])
    change(client, "forward")
    throttle.advance(workspace.current.editor, 10)
    change(client, "mark", key=1, box=[40, 1, 30, 30])
    assert change(client, "cancel")["out_of_date"] > 0
    assert "out of date" in change(client, "export", format="blur")["error"]


def test_the_frame_being_tracked_is_not_decoded_again(tmp_path, model, throttle, monkeypatch):
    frames, boxes = walk(20)
    with editing(write(tmp_path / "a.mp4", frames), None, MultiTracker(model)) as editor:
        editor.add(19, Prompt(boxes[19]))
        editor.track(19, -1)
        throttle.advance(editor, 12)
        index = editor.tracking.job.frame
        monkeypatch.setattr(editor.recording, "frames", None)
        assert 0 < index < 19
        assert np.abs(editor.frames.frame(index).rgb().astype(int) - frames[index]).mean() < 6
