"""A store on S3, Google Cloud Storage or Azure. Credentials come from the environment."""

import contextlib
import functools
import re
from collections.abc import Iterator

from obstore import exceptions
from obstore.store import ObjectStore, from_url

from ctxfold.events.log.storage import Stored
from ctxfold.schemas.errors import StoreError, UsageError

_CHUNK_BYTES = 4 << 20
_SECRET_IN_URL = re.compile(r"(?<=://)[^/@\s]*:[^/@\s]*@|\?\S*")


@functools.lru_cache(maxsize=64)
def _connect(url: str) -> ObjectStore:
    try:
        return from_url(url)
    except (exceptions.BaseError, ValueError) as error:
        raise UsageError(f"Cannot open {_printable(url)}: {_cause(error)}") from None


class ObjectStorage:
    def __init__(self, url: str) -> None:
        self.location = url.rstrip("/")
        self._store = _connect(self.location)

    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes:
        with self._explained("read"):
            if size is None:
                return bytes(self._store.get(key).bytes())[start:]
            try:
                return bytes(self._store.get_range(key, start=start, length=size))
            except exceptions.GenericError:
                if self._store.head(key)["size"] > start:
                    raise
                return b""  # the object ends before the range starts

    def chunks(self, key: str) -> Iterator[bytes]:
        # Ranges, since one long response would time out while its reader is busy.
        with self._explained("read"):
            size = self._store.head(key)["size"]
        for start in range(0, size, _CHUNK_BYTES):
            yield self.read(key, start, _CHUNK_BYTES)

    def create(self, key: str, data: bytes) -> bool:
        with self._explained("write to"):
            try:
                self._store.put(key, data, mode="create")
            except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
                # A retried request can lose to its own first attempt.
                with contextlib.suppress(FileNotFoundError):
                    return self.read(key) == data
                return False
        return True

    def list(self, folder: str) -> list[Stored]:
        with self._explained("list"):
            items = self._store.list(folder or None).collect()
        return sorted(
            Stored(
                item["path"],
                item["size"],
                int(item["last_modified"].timestamp() * 1e9),
                item["e_tag"] or "",
            )
            for item in items
        )

    def delete(self, key: str) -> None:
        with self._explained("write to"), contextlib.suppress(FileNotFoundError):
            self._store.delete(key)

    @contextlib.contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (exceptions.BaseError, OSError) as error:
            if isinstance(error, FileNotFoundError) and verb == "read":
                raise
            raise StoreError(
                f"Cannot {verb} {_printable(self.location)}: {_cause(error)}"
            ) from None


def _printable(text: str) -> str:
    return _SECRET_IN_URL.sub("", text)


def _cause(error: Exception) -> str:
    return _printable(str(error).partition("\n\nDebug source")[0])
