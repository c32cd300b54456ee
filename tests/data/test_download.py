import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pooch
import pytest
import yaml

from kbtext.data import datasets, download
from kbtext.errors import InvalidDataError

FILES = {"train.txt": b"a\tr\tb\nb\tr\tc\n", "valid.txt": b"a\tr\tc\n", "test.txt": b"c\tr\ta\n"}


def create_tar(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"./toy/{name}")
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def create_zip(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zip_file:
        for name, content in files.items():
            zip_file.writestr(f"toy/{name}", content)
    return archive.getvalue()


RESPONSES = {
    "/good.tgz": create_tar(FILES),
    "/good.zip": create_zip(FILES),
    "/altered.tgz": create_tar(FILES | {"test.txt": b"c\tr\tb\n"}),
    "/incomplete.zip": create_zip({"train.txt": FILES["train.txt"]}),
    "/truncated.tgz": create_tar(FILES)[:-60],
    "/dropped.tgz": create_tar(FILES),
    "/login.tgz": b"<html>Please sign in</html>",
    "/extra.tgz": create_tar({"../../unlisted.txt": b"unlisted"} | FILES),
} | {f"/plain/{name}": content for name, content in FILES.items()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        if self.server.status_codes:
            self.send_error(self.server.status_codes.pop())
            return
        if self.path not in RESPONSES:
            self.send_error(404)
            return
        content = RESPONSES[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:50] if "dropped" in self.path else content)


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requested_paths, server.status_codes = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def set_mirrors(server, tmp_path, monkeypatch):
    """Make Toy the only named dataset, with `url_paths` on the local server as its mirrors."""
    monkeypatch.delenv("KBTEXT_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "_RETRY_DELAYS_SECONDS", (0, 0))
    monkeypatch.setattr(pooch, "os_cache", lambda project: tmp_path / "cache")
    monkeypatch.setattr(datasets, "MANIFESTS_PATH", tmp_path / "datasets.yaml")

    def set_mirrors(*url_paths):
        base_url = f"http://127.0.0.1:{server.server_port}"
        manifest = {
            "mirrors": [{"url": base_url + url_path, "prefix": "toy/"} for url_path in url_paths],
            "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in FILES.items()},
        }
        datasets.MANIFESTS_PATH.write_text(yaml.safe_dump({"Toy": manifest}))

    return set_mirrors


def read_cache(tmp_path):
    return {p.name: p.read_bytes() for p in (tmp_path / "cache").rglob("*") if p.is_file()}


@pytest.mark.parametrize("url_path", ["/good.tgz", "/good.zip", "/plain/", "/extra.tgz"])
def test_only_listed_files_are_downloaded_and_cached(set_mirrors, server, tmp_path, url_path):
    set_mirrors(url_path)
    assert datasets.load_dataset("toy").entities == ["a", "b", "c"]
    assert read_cache(tmp_path) == FILES
    server.requested_paths.clear()
    datasets.load_dataset("TOY")
    assert not server.requested_paths


@pytest.mark.parametrize(
    "url_path",
    ["/absent", "/altered.tgz", "/incomplete.zip", "/truncated.tgz", "/dropped.tgz", "/login.tgz"],
)
def test_invalid_download_falls_back_to_next_mirror(set_mirrors, tmp_path, url_path):
    set_mirrors(url_path)
    for _ in range(2):
        with pytest.raises(InvalidDataError, match=f"(?s)could not be downloaded.*{url_path}"):
            datasets.load_dataset("Toy")
    assert read_cache(tmp_path).items() < FILES.items()

    set_mirrors(url_path, "/good.zip")
    datasets.load_dataset("Toy")
    assert read_cache(tmp_path) == FILES


def test_corrupt_cache_file_is_downloaded_again(set_mirrors, tmp_path):
    set_mirrors("/good.tgz")
    (datasets.find_dataset_directory("Toy") / "train.txt").write_text("a\tr\tb\n")
    assert len(datasets.load_dataset("Toy").train) == 2


def test_server_error_is_retried(set_mirrors, server, tmp_path):
    set_mirrors("/good.tgz")
    server.status_codes += [503, 429]
    datasets.load_dataset("Toy")
    assert read_cache(tmp_path) == FILES


@pytest.mark.parametrize(("status_code", "request_count"), [(503, 3), (404, 1)])
def test_retries_are_bounded(set_mirrors, server, status_code, request_count):
    set_mirrors("/good.tgz")
    server.status_codes += [status_code] * 5
    with pytest.raises(InvalidDataError, match=str(status_code)):
        datasets.load_dataset("Toy")
    assert len(server.requested_paths) == request_count
