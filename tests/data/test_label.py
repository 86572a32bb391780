import shutil

import pytest
from distributed import LocalCluster
from footage import lockon, scene, walk, write

from lockon import Box, LockonError, Result, Row, Track, write_track
from lockon.data import clips, labelling
from lockon.data.clips import Sampling, came_back
from lockon.data.labelling import cut_clips
from lockon.datasets import coco

QUICK = "--views", 3, "--step", 2, "--objects", 1


def stills(folder):
    return coco.read(folder / "annotations.json", folder / "images")


def label(*arguments):
    return lockon("label", *QUICK, "--workers", 1, *arguments)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """A folder with a video of a walking beetle, and its labels."""
    folder = tmp_path_factory.mktemp("labelled")
    write(folder / "walk.mp4", walk()[0])
    assert label(folder / "walk.mp4", "-o", folder / "labels").exit_code == 0
    return folder


@pytest.fixture
def copied(labelled, tmp_path):
    return shutil.copytree(labelled, tmp_path / "copy")


def test_the_thing_that_moves_is_found_outlined_and_trained_on(labelled):
    from lockon.training.corpus import read_corpus

    corpus = read_corpus([labelled / "labels"])
    views = corpus.collections[0].stills
    assert [len(corpus.views(view)) for view in views] == [3] * 6
    for view, frame in zip(views, (0, 2, 4, 5, 7, 9), strict=True):
        assert view.box.iou(walk()[1][frame]) > 0.6
        assert view.outline.pixels().sum() > 0.4 * view.box.area


def test_a_run_resumes_with_the_clips_that_are_missing(copied, monkeypatch):
    before, done = (copied / "labels" / "annotations.json").read_text(), []
    label_clip = labelling.label_clip
    monkeypatch.setattr(labelling, "label_clip", lambda c: done.append(c) or label_clip(c))
    pictures = {still.path: still.path.read_bytes() for still in stills(copied / "labels")}
    stills(copied / "labels")[-1].path.unlink()
    assert label(copied / "walk.mp4", "-o", copied / "labels").exit_code == 0
    assert [clip.frames.start for clip in done] == [5]
    assert len(pictures) == 6
    assert {still.path: still.path.read_bytes() for still in stills(copied / "labels")} == pictures
    after = (copied / "labels" / "annotations.json").read_text()
    assert after.count('"bbox"') == before.count('"bbox"')


def test_a_cluster_gives_the_same_labels(labelled, tmp_path):
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, processes=False, threads_per_worker=2, **local) as cluster:
        address = cluster.scheduler_address
        label(labelled / "walk.mp4", "-o", tmp_path / "far", "--scheduler", address)
    far, near = tmp_path / "far" / "annotations.json", labelled / "labels" / "annotations.json"
    assert far.read_text() == near.read_text()


def test_a_track_file_names_the_target_even_if_it_stands_still(tmp_path):
    pairs = [scene((60 + 5 * n, 70), (240, 170)) for n in range(5)]
    video, still = write(tmp_path / "two.mp4", [frame for frame, _ in pairs]), pairs[0][1][1]
    lockon("track", video, "--box", still, "-o", tmp_path / "two.csv")
    assert label(video, "--tracks", tmp_path, "-o", tmp_path / "labels").exit_code == 0
    assert [view.box.iou(still) > 0.6 for view in stills(tmp_path / "labels")] == [True] * 3


@pytest.fixture
def stands_still(monkeypatch):
    def follow(prompts, pictures, masks):
        return {id: [Result(prompt.box, 1, True)] * len(pictures) for id, prompt in prompts.items()}

    monkeypatch.setattr(clips, "follow", follow)


def test_a_mended_tracks_labels_replace_the_wrong_ones(clip, tmp_path, stands_still):
    for first, box in (0, Box(200, 100, 40, 40)), (3, Box(10, 10, 30, 30)):
        rows = (Row(n, n / 25, "a", box, 1, "tracked") for n in range(first, 12))
        write_track(Track.of(rows), tmp_path / "t.csv")
        label(clip, "--tracks", tmp_path / "t.csv", "-o", tmp_path / "labels")
    views = stills(tmp_path / "labels")
    assert [view.box for view in views] == [box] * 3
    assert set((tmp_path / "labels").rglob("*.jpg")) == {view.path for view in views}


def test_a_batch_of_videos_that_share_a_name_is_read(tmp_path, stands_still):
    for day, count in ("a", 5), ("b", 6):
        (tmp_path / day).mkdir()
        write(tmp_path / day / "take.mp4", walk()[0][:count])
    box = walk()[1][0]
    (tmp_path / "t.csv").write_text(f"source,x,y,w,h\na/take.mp4,{box}\nb/take.mp4,{box}")
    lockon("batch", tmp_path / "t.csv", "-o", tmp_path / "tracks", "--workers", 1)
    done = label(tmp_path, "--tracks", tmp_path / "tracks", "-o", tmp_path / "labels")
    assert done.exit_code == 0 and "2 tracks" in done.output


def test_a_track_that_does_not_come_back_is_left_out(clip, tmp_path, monkeypatch):
    def slides_off(prompts, pictures, masks):
        return {0: [Result(Box(10 + 8 * n, 10, 20, 20), 1, True) for n in range(len(pictures))]}

    monkeypatch.setattr(clips, "follow", slides_off)
    monkeypatch.setattr(clips.Picker, "objects", lambda *arguments: [])
    done = label(clip, "-o", tmp_path / "labels")
    assert done.exit_code == 1 and "holds 0 tracks" in done.output
    assert stills(tmp_path / "labels") == []


def test_coming_back_means_to_the_start_and_by_the_same_way():
    def run(*places):
        return [Result(Box(x, 0, 20, 20), 1, True) for x in places]

    assert came_back(run(0, 20, 40), run(2, 24, 40))
    assert not came_back(run(0, 20, 40), run(5, 20, 40))
    assert not came_back(run(0, 20, 40), run(0, 35, 40))


def test_clips_are_spread_over_the_span_without_overlap(tmp_path):
    video = write(tmp_path / "long.mp4", walk()[0] * 5)
    cut = cut_clips(video, Sampling(views=3, step=2, clips=2), start=10, end="2s")
    assert [list(clip.frames) for clip in cut] == [[20, 22, 24], [40, 42, 44]]
    with pytest.raises(LockonError, match="too few"):
        cut_clips(video, Sampling(), start=57)


def test_a_bad_video_is_named_and_stops_no_other(copied):
    (copied / "broken.mp4").write_text("not a video")
    done = label(copied, "-o", copied / "labels")
    assert done.exit_code == 1 and "broken.mp4" in done.output and "2 tracks" in done.output


def test_a_benchmarks_frames_are_refused(clip):
    (clip.parent / "groundtruth_rect.txt").write_text("1,1,5,5")
    with pytest.raises(LockonError, match="OTB is a test set"):
        cut_clips(clip, Sampling())


def test_other_files_and_edits_are_never_written_over(copied):
    with pytest.raises(LockonError, match="must be new, empty"):
        label(copied / "walk.mp4", "-o", copied)
    (copied / "labels" / "annotations.json").write_text("corrected")
    with pytest.raises(LockonError, match="has been edited"):
        label(copied / "walk.mp4", "-o", copied / "labels")
    assert (copied / "labels" / "annotations.json").read_text() == "corrected"
