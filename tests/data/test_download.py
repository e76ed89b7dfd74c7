import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from fastgcn_ext.data import download

CONTENT = {"a": b"first" * 50_000, "b": b"second"}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A loopback server with two files, and an empty cache."""
    served, cache, requests = tmp_path / "served", tmp_path / "cache", []
    served.mkdir()
    for name, content in CONTENT.items():
        (served / name).write_bytes(content)
    monkeypatch.setattr(download, "cache_dir", lambda: cache)
    monkeypatch.delenv("FASTGCN_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        checksums = {name: hashlib.sha256(data).hexdigest() for name, data in CONTENT.items()}
        url = f"http://127.0.0.1:{server.server_port}"
        files = download.PublishedFiles("Toy", url, "toy/raw", checksums)
        yield SimpleNamespace(files=files, served=served, cache=cache, requests=requests)
        server.shutdown()


def read(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_downloads_once(site):
    assert read(site.files.fetch()) == CONTENT
    assert site.files.fetch() == site.cache / "toy/raw"
    assert site.requests == ["/a", "/b"]


def test_bad_file_is_not_kept_and_a_retry_fetches_only_it(site):
    (site.served / "b").write_bytes(b"sec")
    with pytest.raises(OSError, match="b arrived with the wrong checksum"):
        site.files.fetch()
    assert read(site.cache / "toy/raw") == {"a": CONTENT["a"]}
    (site.served / "b").write_bytes(CONTENT["b"])
    assert read(site.files.fetch()) == CONTENT
    assert site.requests == ["/a", "/b", "/b"]


def test_data_folder_is_used_without_the_network(site, tmp_path, monkeypatch):
    files = replace(site.files, folder="served")
    assert files.fetch(tmp_path) == site.served
    monkeypatch.setenv("FASTGCN_DATA", str(tmp_path))
    assert files.fetch() == site.served
    assert site.requests == []


def test_data_folder_is_never_written_to(site):
    assert site.files.fetch(site.served) == site.cache / "toy/raw"
    assert read(site.served) == CONTENT


def test_mistyped_data_folder_is_an_error(site, tmp_path):
    with pytest.raises(FileNotFoundError, match="typo does not exist"):
        site.files.fetch(tmp_path / "typo")


def test_failure_says_which_files_to_put_where(site, tmp_path):
    (site.served / "a").unlink()
    with pytest.raises(OSError, match="could not download Toy") as error:
        site.files.fetch(tmp_path)
    assert f"put a, b from {site.files.url} into {tmp_path / 'toy/raw'}" in str(error.value)
