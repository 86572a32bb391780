import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lockon import LockonError
from lockon.core import files
from lockon.core.files import claiming, new_folder, replacing, write_text

KILLED = """
import os, pathlib, sys
from lockon.core.files import new_folder, replacing
folder = pathlib.Path(sys.argv[1])
with replacing(folder / "a.csv") as scratch, new_folder(folder / "frames") as frames:
    scratch.write_text("part")
    (frames / "0.jpg").write_text("part")
    os._exit(9)
"""


def test_the_next_run_clears_what_a_kill_left_but_not_what_is_in_use(tmp_path):
    with replacing(tmp_path / "busy.csv") as busy:
        busy.write_text("busy")
        in_use = set(tmp_path.iterdir())
        subprocess.run([sys.executable, "-c", KILLED, tmp_path], check=False)
        assert len(set(tmp_path.iterdir()) - in_use) == 4
        with ThreadPoolExecutor(1) as other:
            other.submit(run, tmp_path / "b.csv").result()
        assert set(tmp_path.iterdir()) == in_use | {tmp_path / "b.csv"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.csv", "busy.csv"]


def run(path):
    with claiming([path], [], overwrite=False):
        write_text(path, "second")


def test_a_second_run_to_one_output_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_PATIENCE", 0)
    with claiming([tmp_path / "a.csv"], [], overwrite=False), ThreadPoolExecutor(1) as other:
        with pytest.raises(LockonError, match="another run is writing"):
            other.submit(run, tmp_path / "a.csv").result()
        write_text(tmp_path / "a.csv", "first")
    assert (tmp_path / "a.csv").read_text() == "first"


def test_work_is_kept_if_another_program_holds_its_place(tmp_path, monkeypatch):
    def refuse(source, destination):
        raise PermissionError(errno.EACCES, "Access is denied", source, None, destination)

    path = tmp_path / "a.csv"
    path.write_text("open in a spreadsheet")
    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(LockonError, match=r"a\.new\.csv"), replacing(path) as scratch:
        scratch.write_text("hours of work")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "a.csv": "open in a spreadsheet",
        "a.new.csv": "hours of work",
    }


def test_a_folder_with_other_files_is_never_replaced(tmp_path):
    for name in ("0.png", "notes.txt"):
        (tmp_path / name).touch()
    with pytest.raises(LockonError, match="new or empty"), new_folder(tmp_path, "*.png"):
        pass
    (tmp_path / "notes.txt").unlink()
    with new_folder(tmp_path, "*.png") as folder:
        (folder / "1.png").touch()
    assert [path.name for path in tmp_path.iterdir()] == ["1.png"]


@pytest.mark.parametrize(
    ("work", "place"),
    [
        ("lockon.convert(track, 'csv', '-')", "standard output"),
        ("DiskStack().push(bytes(2**21))", "a temporary file in /"),
    ],
)
def test_a_full_disk_is_an_error_that_names_the_place(tmp_path, work, place):
    code = f"""if True:
        import lockon, resource
        from lockon.media.stack import DiskStack
        track = lockon.Track.of(lockon.Row(n, n, "a", None, 0, "lost") for n in range(99))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        {work}"""
    with (tmp_path / "out").open("w") as output:
        done = subprocess.run([sys.executable, "-uBc", code], stdout=output, stderr=subprocess.PIPE)
    assert f"LockonError: cannot write {place}" in done.stderr.decode()
