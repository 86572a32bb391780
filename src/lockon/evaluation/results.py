"""Results as files, in the forms that authors publish."""

import re
import struct
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from lockon.core.errors import LockonError
from lockon.core.files import write_text, writing
from lockon.core.geometry import Box, Floats, Size, proper
from lockon.core.mask import Mask
from lockon.datasets.dataset import Dataset, shifted
from lockon.datasets.labels import read_rows
from lockon.datasets.masks import pixels_of, read_ids
from lockon.datasets.sequence import Sequence
from lockon.datasets.vot import USE_TOOLKIT
from lockon.evaluation.protocols import STARTED, TRACKED, Protocol, Trajectory
from lockon.tracks.masks import indexed_png

Rows = list[list[float]]
MASKS = "masks"
_TIGER1_START = 5
"""OTB's own toolkit, and pytracking after it, leave out this many of Tiger1's first frames."""
_VOT_EXPERIMENTS = {"reset": ("baseline",), "one-pass": ("unsupervised", "longterm")}


def write_result(folder: Path, name: str, run: Trajectory, protocol: Protocol, origin: int) -> None:
    lines = (
        str(state)
        if protocol == "reset" and state != TRACKED
        else ",".join(f"{value:.4f}" for value in box)
        for box, state in zip(shifted(run.boxes, origin), run.states, strict=True)
    )
    (folder / "times").mkdir(parents=True, exist_ok=True)
    write_text(folder / f"{name}.txt", "\n".join(lines) + "\n")
    for path, column, form in (
        (f"{name}_confidence.value", run.scores, ".6f"),
        (f"{name}_found.value", run.found, ".0f"),
        (f"times/{name}_time.txt", run.seconds, ".8f"),
    ):
        write_text(folder / path, "".join(f"{value:{form}}\n" for value in column))


def mask_paths(folder: Path, sequence: Sequence) -> list[Path]:
    """A result's masks are named as the labels are."""
    return [folder / f"{label.stem}.png" for label in sequence.masks or ()]


def write_masks(folder: Path, targets: list[Sequence], runs: list[Trajectory], size: Size) -> None:
    """Write a video's masks as the indexed PNGs that DAVIS's toolkit reads.

    A box stands in where a tracker gives no mask. Where targets overlap, the higher score wins.
    """
    folder = folder / MASKS / targets[0].video
    folder.mkdir(parents=True, exist_ok=True)
    for index, path in enumerate(mask_paths(folder, targets[0])):
        ids = np.zeros(size[::-1], np.uint8)
        for target, run in sorted(
            zip(targets, runs, strict=True), key=lambda pair: pair[1].scores[index]
        ):
            if index in run.outlines:
                ids[run.outlines[index].array()] = target.mask_id or 1
            elif run.found[index] and np.isfinite(run.boxes[index]).all():
                left, top, right, bottom = (
                    max(0, round(side)) for side in Box(*run.boxes[index]).corners
                )
                ids[top:bottom, left:right] = target.mask_id or 1
        with writing(path):
            path.write_bytes(indexed_png(ids))


def _read_binary(path: Path) -> Rows:
    """Read vot-toolkit's binary form: a count, and then each frame's kind of region and numbers."""
    with path.open("rb") as file:

        def take(form: str) -> tuple:
            return struct.unpack(f"<{form}", file.read(struct.calcsize(f"<{form}")))

        rows = []
        try:
            _, count = take("hI")
            for _ in range(count):
                (kind,) = take("B")
                if kind > 2:
                    raise LockonError(f"{path} holds masks or points, not boxes: {USE_TOOLKIT}")
                form = f"{2 * take('H')[0]}f" if kind == 2 else ("I", "4f")[kind]
                rows.append(list(take(form)))
        except struct.error:
            raise LockonError(f"{path} is cut short, or is not from vot-toolkit") from None
    return rows


def _key(name: str) -> str:
    """Toolkits write Jogging-1, Jogging.1 and jogging_1."""
    return re.sub(r"[._-]", "-", name.lower()).replace("human4-2", "human4")


def _in_experiment(path: Path, protocol: Protocol) -> bool:
    """Tell whether a result lies where vot-toolkit keeps those of a protocol."""
    return any(part.endswith(_VOT_EXPERIMENTS[protocol]) for part in path.parts[-3:-1])


def _protocol(path: Path, rows: Rows) -> Protocol:
    """VOT's one-pass results begin with a 1 as its reset ones do, so their folder must tell."""
    restarts = rows[:1] == [[STARTED]] and not _in_experiment(path, "one-pass")
    return "reset" if restarts or path.parent.name == "reset" else "one-pass"


class ResultFolder:
    """Finds ``NAME.txt``, the repetitions ``NAME_001.txt`` and so on, and masks, at any depth."""

    def __init__(self, folder: Path, dataset: Dataset) -> None:
        self.origin, self.layout = dataset.origin, dataset.layout
        self._files: dict[str, list[Path]] = defaultdict(list)
        self._mask_folders: dict[str, set[Path]] = defaultdict(set)
        for path in sorted(folder.rglob("[!.]*.*")):
            if path.suffix == ".png":
                self._mask_folders[path.parent.name].add(path.parent)
            elif path.suffix in (".txt", ".value") or (
                path.suffix == ".bin" and not path.with_suffix(".txt").exists()
            ):
                for stem in {path.stem, re.sub(r"_\d{3}$", "", path.stem)}:
                    self._files[_key(stem)].append(path)

    def _named(self, name: str) -> list[Path]:
        """pytracking puts uav_ before the names of UAV123's sequences."""
        return self._files.get(_key(name)) or self._files.get(_key(f"uav_{name}"), [])

    def read(self, sequence: Sequence, protocol: Protocol) -> tuple[Sequence, list[Trajectory]]:
        """Read each repetition. Gives them with the part of the sequence that they cover."""
        outlines = self._outlines(sequence) if sequence.masks and protocol == "one-pass" else None
        if outlines is not None and not self._named(sequence.name):
            run = Trajectory.blank(len(sequence))
            run.states[:] = TRACKED
            for index, outline in outlines.items():
                run.boxes[index], run.scores[index], run.found[index] = outline.box, 1, True
            return sequence, [replace(run, outlines=outlines)]
        name, tables = sequence.name, self._tables(sequence.name, protocol)
        lengths = {len(rows) for rows in tables.values()}
        if name.lower() == "tiger1" and lengths == {len(sequence) - _TIGER1_START}:
            sequence = sequence.clip(_TIGER1_START, len(sequence))
        runs = [self._trajectory(path, rows, name, len(sequence)) for path, rows in tables.items()]
        return sequence, [replace(run, outlines=outlines or {}) for run in runs]

    def _tables(self, name: str, protocol: Protocol) -> dict[Path, Rows]:
        tables = {}
        for path in self._named(name):
            rows = _read_binary(path) if path.suffix == ".bin" else read_rows(path)
            if _protocol(path, rows) == protocol:
                tables[path] = rows
        if len({path.parent for path in tables}) > 1:
            tables = {path: rows for path, rows in tables.items() if _in_experiment(path, protocol)}
        if len({path.parent for path in tables}) != 1:
            raise LockonError(f"no single {protocol} result")
        return tables

    def _outlines(self, sequence: Sequence) -> dict[int, Mask]:
        folders = self._mask_folders.get(sequence.video, set())
        if len(folders) != 1:
            raise LockonError(f"no single folder of masks named {sequence.video}")
        (folder,), outlines, size = folders, {}, sequence.open().size
        for index, path in enumerate(mask_paths(folder, sequence)):
            if index in (0, len(sequence) - 1) and not path.exists():
                continue  # these two are not scored
            if outline := Mask.of(pixels_of(read_ids(path, size), sequence.mask_id)):
                outlines[index] = outline
        return outlines

    def _trajectory(self, path: Path, rows: Rows, name: str, length: int) -> Trajectory:
        # Some copies of LaSOT's monkey-17 have frames past the labels. Toolkits drop their rows.
        if len(rows) < length or (len(rows) > length and self.layout != "lasot"):
            raise LockonError(f"{path} has {len(rows)} rows but {name} has {length} frames")
        run, polygons = Trajectory.blank(length), np.full((length, 8), np.nan)
        for index, row in enumerate(rows[:length]):
            if len(row) not in (1, 4, 8):
                raise LockonError(f"{path}, row {index + 1}: {len(row)} numbers, where a box has 4")
            run.states[index] = TRACKED if len(row) > 1 else np.nan_to_num(row[0])
            if len(row) > 1:
                run.boxes[index] = row if len(row) == 4 else Box.from_polygon(row)
                polygons[index] = Box(*row).polygon if len(row) == 4 else row

        def column(kind: str) -> Floats:
            return self._column(path, name, kind, len(rows))[:length]

        return Trajectory(
            boxes=shifted(run.boxes, -self.origin),
            states=run.states,
            scores=np.nan_to_num(column("confidence"), nan=1.0),
            seconds=column("time"),
            found=proper(run.boxes) & (column("found") != 0),
            polygons=polygons - self.origin if any(len(row) == 8 for row in rows) else None,
        )

    def _column(self, result: Path, name: str, kind: str, length: int) -> Floats:
        """Read a number for each frame, or give NaNs. VOT leaves the first frame's line blank."""
        paths = self._named(f"{result.stem}_{kind}") + self._named(f"{name}_{kind}")
        for path in sorted(paths, key=lambda path: path.parent != result.parent):
            values = [row[0] for row in read_rows(path)]
            if length - len(values) in (0, 1):
                return np.array([np.nan] * (length - len(values)) + values)
        return np.full(length, np.nan)
