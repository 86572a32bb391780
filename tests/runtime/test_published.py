"""How steady gets its weights. The published file itself comes from huggingface.co."""

import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from footage import follows, lockon, spawn, walk

from lockon import LockonError, read_track
from lockon.runtime import published
from lockon.runtime.model import fingerprint, locate

STEADY = published.Published.read(locate("steady"))
BOXES = walk(2)[1]


@pytest.fixture
def bare(tmp_path):
    """The environment of a machine that has fetched nothing."""
    caches = {published.CACHE_VARIABLE: tmp_path / "cache", "HF_HUB_CACHE": tmp_path / "hub"}
    return os.environ | {name: str(path) for name, path in caches.items()}


def stored(folder):
    files = [path for name in ("cache", "hub") for path in (folder / name).rglob("*")]
    return [path for path in files if path.is_file() and path.stat().st_size > 1000]


def test_without_a_network_steady_names_the_way_and_then_runs_from_a_copy(bare, clip, tmp_path):
    offline = bare | {"HF_HUB_OFFLINE": "1"}
    track = "track", clip, "--box", BOXES[0], "--model", "steady", "--end", 1
    refused = spawn(*track, env=offline, cwd=tmp_path)
    assert refused.returncode == 1 and "Traceback" not in refused.stderr
    assert "lockon fetch --from" in refused.stderr and not stored(tmp_path)

    copy = published.download(STEADY.repository, STEADY.revision).parent
    assert spawn("fetch", "--from", copy, env=offline).returncode == 0
    assert spawn(*track, env=offline, cwd=tmp_path).returncode == 0
    rows = read_track(tmp_path / "clip.csv")
    assert follows(rows, BOXES) and rows[1].outline


def test_a_damaged_download_is_refused_and_leaves_nothing(bare, tmp_path):
    headers = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            headers.append(str(self.headers))
            self.send_response(200)
            self.send_header("X-Repo-Commit", STEADY.revision)
            self.send_header("ETag", f'"{STEADY.sha256}"')
            self.send_header("Content-Length", "5000")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(bytes(5000))

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_TOKEN": "hf_private"}
        run = spawn("fetch", env=bare | hub)
        server.shutdown()
    assert run.returncode == 1 and "was damaged" in run.stderr and not stored(tmp_path)
    assert headers and "hf_private" not in str(headers) and "torch" not in str(headers)


def test_another_file_is_refused_as_a_copy(tmp_path, monkeypatch):
    monkeypatch.setenv(published.CACHE_VARIABLE, str(tmp_path / "cache"))
    with pytest.raises(LockonError, match=r"there is no .*model\.safetensors"):
        lockon("fetch", "--from", tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"other")
    with pytest.raises(LockonError, match="SHA-256 differs"):
        lockon("fetch", "--from", tmp_path)


def test_naming_steady_downloads_nothing(tmp_path, monkeypatch):
    before = fingerprint("steady")
    monkeypatch.setenv(published.CACHE_VARIABLE, str(tmp_path))
    assert fingerprint("steady") == before and not published.is_fetched(locate("steady"))
