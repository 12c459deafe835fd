"""The one interface to a store's bytes, and its form on a local disk.

It offers only what object storage can do too: nothing is appended to, renamed or overwritten.
"""

import contextlib
import errno
import os
import re
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from ctxfold.schemas.errors import StoreError

_URL = re.compile(r"[a-z][a-z0-9+]+://")
_CHUNK_BYTES = 1 << 20
_UNSUPPORTED = {errno.EPERM, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}


class Stored(NamedTuple):
    key: str
    size: int
    modified_ns: int
    tag: str = ""


class Storage(Protocol):
    """Keys use forward slashes. A missing key raises FileNotFoundError, all else StoreError."""

    location: str

    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes:
        """The bytes asked for, or fewer if the object ends first."""

    def chunks(self, key: str) -> Iterator[bytes]:
        """The whole object, a piece at a time."""

    def create(self, key: str, data: bytes) -> bool:
        """Store `data` whole and durably, unless `key` exists. Of racing writers, one gets True."""

    def list(self, folder: str) -> list[Stored]:
        """Every object under `folder`, at any depth, in key order."""

    def delete(self, key: str) -> None:
        """Remove `key` durably, if it exists."""


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def store_location(given: str | os.PathLike[str] | None) -> str:
    """The store that was named, else `CTXFOLD_STORE`, else the one in the user's data folder."""
    if named := os.fspath(given or os.environ.get("CTXFOLD_STORE", "")):
        return named
    return str(data_folder() / "store")


def data_folder() -> Path:
    import platformdirs

    return platformdirs.user_data_path("ctxfold", appauthor=False)


def open_storage(location: str | os.PathLike[str]) -> Storage:
    location = os.fspath(location)
    if location.startswith("file://"):
        from urllib.request import url2pathname

        location = url2pathname(location.removeprefix("file://"))
    if not is_url(location):
        return LocalStorage(location)
    from ctxfold.events.log.object_storage import ObjectStorage

    return ObjectStorage(location)


def read_if_present(storage: Storage, key: str) -> bytes:
    """An object's bytes; none if it is missing."""
    try:
        return storage.read(key)
    except FileNotFoundError:
        return b""


def settle(storage: Storage, folder: str) -> None:
    """Make what other writers have named in `folder` durable, before anything relies on it."""
    if isinstance(storage, LocalStorage):
        with contextlib.suppress(OSError):  # absent or read-only, so nothing is pending
            sync_folder(storage.folder / folder)


class LocalStorage:
    """A folder that only its owner can read. obstore's local store never syncs, so this does."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.location = str(self.folder)

    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes:
        with self._explained("read"), (self.folder / key).open("rb") as file:
            file.seek(start)
            return file.read(size)

    def chunks(self, key: str) -> Iterator[bytes]:
        with self._explained("read"), (self.folder / key).open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk

    def create(self, key: str, data: bytes) -> bool:
        target = self.folder / key
        draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
        with self._explained("write to"):
            make_folder(target.parent)
            try:
                with open(draft, "xb", opener=open_private) as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                try:
                    _name_once(draft, target)
                except FileNotFoundError:  # `forget` has swept up every draft
                    return self.create(key, data)
            except FileExistsError:
                return False
            finally:
                draft.unlink(missing_ok=True)
            sync_folder(target.parent)
        return True

    def list(self, folder: str) -> list[Stored]:
        found = []
        with (
            contextlib.suppress(FileNotFoundError),
            self._explained("read"),
            os.scandir(self.folder / folder) as entries,
        ):
            for entry in entries:
                key = f"{folder}/{entry.name}".lstrip("/")
                if entry.is_dir():
                    found += self.list(key)
                    continue
                with contextlib.suppress(FileNotFoundError):  # deleted since the scan
                    status = entry.stat()
                    found.append(Stored(key, status.st_size, status.st_mtime_ns))
        return sorted(found)

    def delete(self, key: str) -> None:
        with self._explained("write to"), contextlib.suppress(FileNotFoundError):
            (self.folder / key).unlink()
            sync_folder((self.folder / key).parent)

    @contextlib.contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if isinstance(error, FileNotFoundError) and verb == "read":
                raise
            raise StoreError(f"Cannot {verb} the store {self.folder}: {error.strerror}.") from error


def _name_once(draft: Path, target: Path) -> None:
    """Give a finished file its name, or raise FileExistsError if that is taken."""
    if sys.platform == "win32":
        draft.rename(target)  # there, a rename never replaces
        return
    try:
        os.link(draft, target)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        # exFAT and some mounts have no hard links. Their writers take turns instead.
        import fcntl

        with _opened_folder(target.parent) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if target.exists():
                raise FileExistsError(target) from None
            draft.rename(target)


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def make_folder(folder: Path) -> None:
    """Create `folder` and its missing parents, each private and durable."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` durable. Windows and some mounts have no such call."""
    if os.name == "posix":
        with _opened_folder(folder) as descriptor:
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno not in _UNSUPPORTED:
                    raise


@contextlib.contextmanager
def _opened_folder(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
