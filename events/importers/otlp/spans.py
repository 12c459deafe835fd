"""Spans in OTLP's JSON encoding, with their attributes as plain values."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from ctxfold.events.reading import fields
from ctxfold.events.reading.source import Source

ROOT_KEYS = ("resourceSpans", "batches")

_KEPT_PREFIXES = ("gen_ai.", "gcp.vertex.agent.tool", "session.id", "service.version", "error.type")
_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR")


class _Attribute(msgspec.Struct):
    key: str = ""
    value: Any = None


class _Resource(msgspec.Struct):
    attributes: list[_Attribute] | None = None


class _EncodedSpan(msgspec.Struct, rename="camel"):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    start_time_unix_nano: Any = None
    end_time_unix_nano: Any = None
    attributes: list[_Attribute] | None = None
    status: Any = None


class _Scope(msgspec.Struct):
    spans: list[msgspec.Raw] | None = None


class _Batch(msgspec.Struct, rename="camel"):
    resource: _Resource | None = None
    scope_spans: list[_Scope] | None = None
    instrumentation_library_spans: list[_Scope] | None = None


class _Export(msgspec.Struct, rename="camel"):
    resource_spans: list[msgspec.Raw] | None = None
    batches: list[msgspec.Raw] | None = None


class Span(NamedTuple):
    """`key` and `parent` include the trace's id. `attributes` include the resource's."""

    trace: str
    key: str
    parent: str | None
    start: datetime | None
    end: datetime | None
    failed: bool
    attributes: dict[str, Any]

    def text(self, *spellings: str) -> str | None:
        return next(filter(None, (fields.string(self.attributes, key) for key in spellings)), None)


def read_spans(source: Source) -> Iterator[Span]:
    for export in source.records(_Export):
        batches = export.resource_spans or export.batches or ()
        for batch in fields.each(source, batches, _Batch, "resource"):
            resource = _attributes(batch.resource.attributes if batch.resource else None)
            for scope in batch.scope_spans or batch.instrumentation_library_spans or ():
                for span in fields.each(source, scope.spans or (), _EncodedSpan, "span"):
                    yield _span(span, resource, source)


def _span(span: _EncodedSpan, resource: dict[str, Any], source: Source) -> Span:
    attributes = resource | _attributes(span.attributes)
    return Span(
        trace=span.trace_id,
        key=f"{span.trace_id} {span.span_id}",
        parent=f"{span.trace_id} {span.parent_span_id}" if span.parent_span_id else None,
        start=source.time(span.start_time_unix_nano),
        end=source.time(span.end_time_unix_nano),
        failed=fields.dig(span.status, "code") in _ERROR_CODES or "error.type" in attributes,
        attributes=attributes,
    )


def _attributes(listed: list[_Attribute] | None) -> dict[str, Any]:
    return {
        one.key: _plain(one.value) for one in listed or () if one.key.startswith(_KEPT_PREFIXES)
    }


def _plain(value: object) -> Any:
    match value:
        case {"arrayValue": array}:
            return [_plain(one) for one in fields.items(array, "values")]
        case {"kvlistValue": pairs}:
            return {
                fields.string(pair, "key") or "": _plain(fields.dig(pair, "value"))
                for pair in fields.items(pairs, "values")
            }
        case dict():
            return next(iter(value.values()), None)
    return value
