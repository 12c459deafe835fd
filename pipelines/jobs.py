"""Runs a function over tasks as a Beam job, and proves that every task was done.

Workers share nothing with the driver but the store. Each leaves a receipt there, created only if
absent, so work that a runner repeats changes no result and work that it loses fails the job.
"""

import functools
import secrets
import typing
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from ctxfold.events.digests import digest
from ctxfold.events.log.storage import Storage, open_storage
from ctxfold.pipelines.progress import Progress, silent
from ctxfold.pipelines.runners import Runner
from ctxfold.schemas import errors
from ctxfold.schemas.errors import CtxfoldError

Task = TypeVar("Task")
Result = TypeVar("Result")

RECEIPTS = "views/receipts"


class MissingWorkError(CtxfoldError):
    """The runner finished without doing every task."""


class _Receipt(msgspec.Struct):
    result: msgspec.Raw
    error: tuple[str, str] | None = None


def run_job(
    storage: Storage,
    runner: Runner,
    work: Callable[[str, Task], Result],
    tasks: Sequence[Task],
    progress: Progress = silent,
    *,
    label: str = "Working",
    resumable: bool = False,
) -> list[Result]:
    """`work(store location, task)` for each task, in order.

    `work` is a module-level function whose annotated result msgspec can encode. A CtxfoldError in
    it is raised again here. A `resumable` job skips the tasks that an interrupted one finished;
    its receipts stay until `discard_receipts`.
    """
    if not tasks:
        return []
    job = secrets.token_hex(8)
    keys = _keys(tasks) if resumable else [f"{RECEIPTS}/{job}-{n}" for n in range(len(tasks))]

    def finished() -> set[str]:
        done = {item.key for item in storage.list(RECEIPTS)}.intersection(keys)
        progress(label, len(done), len(keys))
        return done

    done = finished()
    pending = [(key, task) for key, task in zip(keys, tasks, strict=True) if key not in done]
    try:
        if pending:
            runner.run(functools.partial(_do, work, storage.location), pending, finished)
        return _collect(storage, keys, typing.get_type_hints(work)["return"])
    finally:
        for key in () if resumable else keys:
            storage.delete(key)


def discard_receipts(storage: Storage, tasks: Sequence[object]) -> None:
    for key in _keys(tasks):
        storage.delete(key)


def _keys(tasks: Sequence[object]) -> list[str]:
    return [f"{RECEIPTS}/{digest(msgspec.msgpack.encode(task), 24)}" for task in tasks]


def _do(work: Callable[[str, Any], object], location: str, keyed_task: tuple[str, object]) -> None:
    key, task = keyed_task
    try:
        receipt = _Receipt(_packed(work(location, task)))
    except CtxfoldError as error:
        receipt = _Receipt(_packed(None), (type(error).__name__, str(error)))
    open_storage(location).create(key, msgspec.msgpack.encode(receipt))


def _packed(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.msgpack.encode(value))


def _collect(storage: Storage, keys: Sequence[str], result_type: Any) -> list[Any]:
    results, missing = [], 0
    failure: CtxfoldError | None = None
    for key in keys:
        try:
            receipt = msgspec.msgpack.decode(storage.read(key), type=_Receipt)
        except FileNotFoundError:
            missing += 1
            continue
        if receipt.error:
            storage.delete(key)  # so that the next run tries again
            kind, message = receipt.error
            failure = failure or getattr(errors, kind, CtxfoldError)(message)
        else:
            results.append(msgspec.msgpack.decode(receipt.result, type=result_type))
    if failure:
        raise failure
    if missing:
        raise MissingWorkError(
            f"{missing} of {len(keys)} batches never reached the store, so nothing was published. "
            "Check that every worker can reach the store, then run the command again."
        )
    return results
