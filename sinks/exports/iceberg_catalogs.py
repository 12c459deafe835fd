"""The two ways to an Iceberg catalog: by name, or a SQLite one in a folder."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pyiceberg.catalog import load_catalog
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.utils.config import Config

from ctxfold.schemas.errors import CtxfoldError, ExportError
from ctxfold.sinks.exports.iceberg import Iceberg

_DEFAULT_NAME = "ctxfold"
_SECRET_SETTING = re.compile(r"secret|token|credential|password|key|authorization", re.I)
_PASSWORD_IN_URI = re.compile(r"://[^:/]*:(.+)@|password=([^&]+)")
_SHORTEST_PIECE = 3


@contextlib.contextmanager
def open_named_catalog(name: str, namespace: str | None) -> Iterator[Iceberg]:
    with _explained(f"iceberg://{name}", {}):
        settings: dict[str, Any] | None = Config().get_catalog_config(name)
    if not settings:
        raise ExportError(
            f"pyiceberg knows no catalog named {name}. Describe it in ~/.pyiceberg.yaml, or with "
            f"PYICEBERG_CATALOG__{name.upper()}__URI and the like."
        )
    with _explained(f"iceberg://{name}", settings), load_catalog(name, **settings) as catalog:
        yield Iceberg(catalog, namespace or _DEFAULT_NAME)


@contextlib.contextmanager
def open_folder_catalog(folder: Path, namespace: str | None) -> Iterator[Iceberg]:
    # pyiceberg cuts a location at these, and decodes no escapes; SQLAlchemy decodes them.
    if re.search(r"[?#%]", str(folder)):
        raise ExportError(f"An Iceberg folder cannot have ?, # or % in its path: {folder}")
    with _explained(str(folder), {}):
        folder.mkdir(parents=True, exist_ok=True)
        place = folder.as_posix()
        settings = {"uri": f"sqlite:///{place}/catalog.db", "warehouse": f"file://{place}"}
        with SqlCatalog(_DEFAULT_NAME, **settings) as catalog:
            yield Iceberg(catalog, namespace or _DEFAULT_NAME)


@contextlib.contextmanager
def _explained(name: str, settings: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except CtxfoldError:
        raise
    except Exception as error:  # each kind of catalog lets its own client's errors through
        cause = str(error).partition("\n")[0] or type(error).__name__
        for secret in sorted(_secrets(settings), key=len, reverse=True):
            cause = cause.replace(secret, "***")
        raise ExportError(f"Cannot export to {name}: {cause}") from None


def _secrets(settings: Mapping[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif value and _SECRET_SETTING.search(key):
            yield str(value)
        for match in _PASSWORD_IN_URI.finditer(str(value)):
            password = match[1] or match[2]
            # A parser splits a password at these, and may quote one piece as a host or a port.
            pieces = re.split(r"[@/:?#]", password)
            yield from (password, *(piece for piece in pieces if len(piece) >= _SHORTEST_PIECE))
