"""Finding a published data set on disk, and downloading it once if it is not there."""

import hashlib
import http.client
import os
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from fastgcn_ext.data import OnProgress
from fastgcn_ext.data.atomic import atomic_write

TIMEOUT_SECONDS = 30
CHUNK_BYTES = 1 << 16


def cache_dir() -> Path:
    return platformdirs.user_cache_path("fastgcn_ext")


@dataclass(frozen=True)
class PublishedFiles:
    """The files of one data set, found at `url/NAME` and kept in `folder` under a data folder."""

    title: str
    url: str
    folder: str
    checksums: Mapping[str, str]
    algorithm: str = "sha256"

    def fetch(
        self, data_dir: str | os.PathLike[str] | None = None, on_progress: OnProgress | None = None
    ) -> Path:
        """The folder that holds all the files.

        `data_dir`, or else `FASTGCN_DATA`, is searched first and is never written to. If it lacks
        the data set, the user's cache folder gets whichever files it does not have yet.
        """
        data_dir = data_dir or os.environ.get("FASTGCN_DATA")
        cache = preferred = cache_dir() / self.folder
        if data_dir:
            if not Path(data_dir).is_dir():
                raise FileNotFoundError(f"the data folder {data_dir} does not exist")
            preferred = Path(data_dir, self.folder)
        if not self._missing(preferred):
            return preferred

        missing = self._missing(cache)
        for done, name in enumerate(missing):
            if on_progress:
                on_progress(done / len(missing))
            try:
                self._download(name, cache)
            except (OSError, http.client.HTTPException) as error:
                raise OSError(
                    f"could not download {self.title} ({getattr(error, 'reason', error)}). To work "
                    f"offline, put {', '.join(self._missing(preferred))} from {self.url} into "
                    f"{preferred}, or name a folder that holds {self.folder} with --data-dir or "
                    "FASTGCN_DATA"
                ) from error
        return cache

    def _missing(self, folder: Path) -> list[str]:
        return [name for name in self.checksums if not (folder / name).is_file()]

    def _download(self, name: str, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        digest = hashlib.new(self.algorithm)
        with (
            urllib.request.urlopen(f"{self.url}/{name}", timeout=TIMEOUT_SECONDS) as response,
            atomic_write(folder / name) as stream,
        ):
            while chunk := response.read(CHUNK_BYTES):
                digest.update(chunk)
                stream.write(chunk)
            if digest.hexdigest() != self.checksums[name]:
                raise OSError(f"{name} arrived with the wrong checksum")
