"""Downloading a named dataset. A file enters the cache only if it matches its checksum."""

import hashlib
import logging
import tarfile
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from kbtext.errors import InvalidDataError
from kbtext.utils.files import write_atomically

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30
_RETRY_DELAYS_SECONDS = (1, 4)
_TRANSIENT_STATUS_CODES = (408, 429, 500, 502, 503, 504)
# The exceptions of `requests` are subclasses of OSError.
_DOWNLOAD_ERRORS = (
    OSError,
    EOFError,
    InvalidDataError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Mirror:
    """An archive with members named `prefix` + file name, or a directory if `url` ends in `/`."""

    url: str
    prefix: str = ""


@dataclass(frozen=True)
class Manifest:
    """A dataset's download sources. `sha256` has each extracted file's checksum, by file name."""

    name: str
    mirrors: list[Mirror]
    sha256: dict[str, str]


def read_manifests(path: Path) -> list[Manifest]:
    """Parse the YAML file `path`, which lists the named datasets."""
    return [
        Manifest(name, [Mirror(**mirror) for mirror in entry["mirrors"]], entry["sha256"])
        for name, entry in yaml.safe_load(path.read_bytes()).items()
    ]


def fetch_dataset(manifest: Manifest) -> Path:
    """Download the missing or corrupt files of `manifest`, and return its cache directory.

    Raises:
        InvalidDataError: If every mirror fails.
    """
    import pooch  # Slow to import, and rarely needed.

    directory: Path = pooch.os_cache("kbtext") / manifest.name
    missing_names = [
        name
        for name, checksum in manifest.sha256.items()
        if not (directory / name).is_file()
        or _compute_sha256((directory / name).read_bytes()) != checksum
    ]
    if not missing_names:
        return directory

    error_messages = []
    for mirror in manifest.mirrors:
        log.info("Downloading %s from %s", manifest.name, mirror.url)
        try:
            contents = _download_files(mirror, missing_names)
            for name, content in zip(missing_names, contents, strict=True):
                if (checksum := _compute_sha256(content)) != manifest.sha256[name]:
                    raise InvalidDataError(
                        f"{name} has SHA-256 {checksum}, not {manifest.sha256[name]}"
                    )
                with write_atomically(directory / name) as file:
                    file.write(content)
        except _DOWNLOAD_ERRORS as error:
            error_messages.append(f"  {mirror.url}: {error}")
        else:
            return directory
    raise InvalidDataError(
        f"{manifest.name} could not be downloaded. If you have a copy, pass its directory, or "
        f"put it at $KBTEXT_DATA/{manifest.name}.\n" + "\n".join(error_messages)
    )


def _download_files(mirror: Mirror, names: Sequence[str]) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        download_path = Path(temporary_directory) / "download"
        if mirror.url.endswith("/"):
            for name in names:
                _download_file(mirror.url + name, download_path)
                yield download_path.read_bytes()
        else:
            _download_file(mirror.url, download_path)
            for name in names:
                yield _read_member(download_path, mirror.prefix + name)


def _download_file(url: str, path: Path) -> None:
    """Retry after a server error, a timeout or a dropped connection."""
    import pooch

    for delay in (*_RETRY_DELAYS_SECONDS, None):
        try:
            pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(url, path, None)
            return
        except OSError as error:
            status_code = getattr(getattr(error, "response", None), "status_code", None)
            if delay is None or status_code not in (None, *_TRANSIENT_STATUS_CODES):
                raise
            log.warning("Retrying %s in %s seconds: %s", url, delay, error)
            time.sleep(delay)


def _read_member(archive: Path, member: str) -> bytes:
    """Members are read into memory, so the paths in an archive never determine an output path."""
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zip_file:
            if member in zip_file.namelist():
                return zip_file.read(member)
    elif tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            for entry in tar:
                if entry.isfile() and entry.name.removeprefix("./") == member:
                    return tar.extractfile(entry).read()  # type: ignore[union-attr]
    raise InvalidDataError(f"expected a zip or tar archive that contains {member}")


def _compute_sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
