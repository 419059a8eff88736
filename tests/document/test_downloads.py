"""Downloads of pretrained weights, from a hub that the test serves on the loopback interface."""

import errno
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from huggingface_hub import constants, file_download
from safetensors.numpy import save_file

from inpaint_gui.engine.downloads import FILE_NAME, SAM, VGG
from inpaint_gui.errors import Cancelled, InpaintError

PAYLOAD = bytes(4_000_000)


class HubHandler(BaseHTTPRequestHandler):
    """Serves `PAYLOAD` for every file, and advertises the Xet transfer as the real hub does."""

    def do_HEAD(self):
        self.server.requested_paths.append(self.path)
        self.send_response(200)
        self.send_header("X-Repo-Commit", VGG.revision)
        self.send_header("ETag", "0" * 64)
        self.send_header("X-Xet-Hash", "0" * 64)
        self.send_header("X-Xet-Refresh-Route", f"http://127.0.0.1:{self.server.server_port}/token")
        self.send_header("Content-Length", str(len(PAYLOAD)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        try:
            self.wfile.write(PAYLOAD)
        except ConnectionError:
            return  # The client canceled.

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = HTTPServer(("127.0.0.1", 0), HubHandler)
    server.requested_paths = []
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.delenv(VGG.folder_variable, raising=False)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 30)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    yield server
    server.shutdown()
    server.server_close()
    thread.join()


def test_fetch_stops_at_the_first_chunk_after_cancellation(hub, tmp_path):
    fractions = []

    def cancel_download(fraction):
        fractions.append(fraction)
        raise Cancelled

    with pytest.raises(Cancelled):
        VGG.fetch(cancel_download)
    assert len(fractions) == 1 and fractions[0] < 0.1
    assert VGG.at_hand() is None and not list(tmp_path.rglob("*.incomplete"))
    assert constants.HF_HUB_DISABLE_XET is False


def test_fetch_requests_the_pinned_revision_once(hub):
    path = VGG.fetch(lambda fraction: None)
    assert path.read_bytes() == PAYLOAD
    assert {path for path in hub.requested_paths if FILE_NAME in path} == {
        f"/{VGG.repository}/resolve/{VGG.revision}/{FILE_NAME}"
    }
    hub.requested_paths.clear()
    assert VGG.fetch() == path and not hub.requested_paths


@pytest.mark.parametrize(("number", "expected"), [(errno.ENOSPC, "is full"), (errno.EACCES, "check its permissions")])
def test_fetch_names_a_disk_error(hub, monkeypatch, tmp_path, number, expected):
    def fail_write(*arguments, **options):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(file_download, "http_get", fail_write)
    with pytest.raises(InpaintError, match=expected) as raised:
        VGG.fetch(lambda fraction: None)
    assert str(tmp_path) in str(raised.value)


def test_has_weights_accepts_only_a_complete_file_of_the_model(tmp_path):
    path = tmp_path / FILE_NAME
    assert not SAM.has_weights(tmp_path)
    save_file({name: np.zeros(shape, np.float32) for name, shape in SAM.tensor_shapes.items()}, path)
    assert SAM.has_weights(tmp_path) and not VGG.has_weights(tmp_path)
    path.write_bytes(path.read_bytes()[:-1])
    assert not SAM.has_weights(tmp_path)


@pytest.mark.parametrize("model", [VGG, SAM], ids=["vgg", "sam"])
def test_has_weights_accepts_the_published_file(model):
    assert model.has_weights(model.fetch().parent)
