"""Many requests to a store at once."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from ctxfold.events.log.storage import Storage, is_url

Item = TypeVar("Item")
Result = TypeVar("Result")

_IN_FLIGHT = 16


def for_each(
    storage: Storage, request: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """Results in order. On object storage, where a request is mostly waiting, they overlap."""
    if not is_url(storage.location):
        return list(map(request, items))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_IN_FLIGHT) as pool:
        return list(pool.map(request, items))
