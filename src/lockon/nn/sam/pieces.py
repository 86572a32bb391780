"""Which bytes of a weights file can be made from the published tensors, and so need not ship."""

import hashlib
import lzma
from collections.abc import Iterator
from itertools import product

import msgspec
import onnx
from safetensors.numpy import load_file

from lockon.runtime.published import PUBLISHED, REMAINDER, Piece, Published, download, sha256_of

_QUERY_SCALE = 96**-0.5
"""Every head of the image encoder has 96 channels, and its queries' scale is folded in."""
_LEVELS = 0, 64, 127
"""Floats, the weights of integer products, and those that are only stored in 8 bits."""


def _forms(name: str, dimensions: int) -> Iterator[Piece]:
    """List what the export can make of a published tensor."""
    thirds = [((0, 3), _QUERY_SCALE), ((1, 3), 1.0), ((2, 3), 1.0)]
    for (part, factor), transposed, levels in product(
        thirds if ".qkv." in name else [((0, 1), 1.0)],
        (False, True) if dimensions > 1 else (False,),
        _LEVELS if dimensions > 1 else (0,),
    ):
        yield Piece(name, part, factor, transposed, levels)


def without_published(
    weights: bytes, graphs: list[onnx.ModelProto], repository: str, revision: str
) -> dict[str, bytes]:
    """Give the files that stand in for ``weights``, in which ``graphs`` keep their tensors."""
    source = download(repository, revision)
    forms = {
        hashlib.sha256(piece.of(tensor)).digest(): piece
        for name, tensor in load_file(source).items()
        for piece in _forms(name, tensor.ndim)
    }
    stored = [
        onnx.external_data_helper.ExternalDataInfo(tensor)
        for graph in graphs
        for tensor in graph.graph.initializer
        if tensor.external_data
    ]
    remainder, pieces = bytearray(weights), {}
    for offset, length in sorted({(info.offset or 0, info.length or 0) for info in stored}):
        if piece := forms.get(hashlib.sha256(weights[offset : offset + length]).digest()):
            pieces[offset], remainder[offset : offset + length] = piece, bytes(length)
    hashes = sha256_of(source), hashlib.sha256(weights).hexdigest()
    published = Published(repository, revision, source.stat().st_size, *hashes, pieces)
    return {PUBLISHED: msgspec.json.encode(published) + b"\n", REMAINDER: lzma.compress(remainder)}
