"""`minitorch.hub`, through the real huggingface_hub, against a small Hub on loopback."""

import hashlib
import io
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

import minitorch
from minitorch import hub, nn

REPO, COMMIT = "course/tiny", "ab" * 20


def saved(**tensors):
    file = io.BytesIO()
    minitorch.save(tensors, file)
    return file.getvalue()


def index(**weight_map):
    return json.dumps({"weight_map": weight_map}).encode()


FILES = {
    "model.safetensors": saved(weight=minitorch.ones(1, 1)),
    "big/model.index.json": index(weight="1.safetensors", bias="2.safetensors"),
    "big/1.safetensors": saved(weight=minitorch.full((1, 1), 2.0)),
    "big/2.safetensors": saved(bias=minitorch.full((1,), 3.0)),
    "leaving.index.json": index(weight="../model.safetensors"),
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        revision, _, name = self.path.removeprefix(f"/{REPO}/resolve/").partition("/")
        body = FILES.get(name, b"") if revision in (COMMIT, "main") else b""
        self.send_response(200 if body else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", len(body))
        if not body:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *args):
        pass


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """Points huggingface_hub at the server and at an empty cache. Gives the paths requested."""
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, address = [], f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.asked
        server.shutdown()


def test_a_pinned_file_is_downloaded_once(asked, tmp_path):
    path = hub.download("course/tiny", "model.safetensors", revision=COMMIT)
    assert path.read_bytes() == FILES["model.safetensors"]
    assert path.is_relative_to(tmp_path / "cache")
    asked.clear()
    assert hub.load_safetensors("course/tiny", revision=COMMIT)["weight"].tolist() == [[1]]
    assert asked == []


def test_options(asked, tmp_path, device):
    tensors = hub.load_safetensors(
        "course/tiny", revision=COMMIT, cache_dir=tmp_path / "mine", map_location=device
    )
    assert tensors["weight"].device.type == device
    assert list(tmp_path.glob("mine/**/model.safetensors"))


def test_an_index_brings_the_shards_of_its_own_commit(asked):
    model = nn.Linear(1, 1)
    path = hub.download("course/tiny", "big/model.index.json", revision="main")
    minitorch.io.load_into(model, path)
    assert (model.weight.item(), model.bias.item()) == (2, 3)
    assert all(COMMIT in each for each in asked if each.endswith(".safetensors"))


def test_a_shard_outside_the_folder_is_not_asked_for(asked):
    with pytest.raises(RuntimeError, match="outside"):
        hub.download("course/tiny", "leaving.index.json", revision=COMMIT)
    assert not any(each.endswith(".safetensors") for each in asked)


def test_offline_mode_uses_only_the_cache(asked, monkeypatch):
    path = hub.download("course/tiny", "model.safetensors", revision="main")
    asked.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert hub.download("course/tiny", "model.safetensors", revision="main") == path
    with pytest.raises(FileNotFoundError, match=r"big/1.safetensors of course/tiny@main"):
        hub.download("course/tiny", "big/1.safetensors", revision="main")
    assert asked == []


def test_an_absent_file_is_named(asked):
    with pytest.raises(OSError, match=r"absent\.bin"):
        hub.download("course/tiny", "absent.bin", revision=COMMIT)


def test_a_revision_is_required(asked):
    with pytest.raises(TypeError, match="revision must be"):
        hub.download("course/tiny", "model.safetensors", revision=None)


def test_the_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match="pip install huggingface_hub"):
        hub.download("course/tiny", "model.safetensors", revision=COMMIT)
