"""The tables as Arrow."""

import functools
from collections.abc import Sequence
from datetime import date, datetime
from operator import attrgetter

import pyarrow as pa

from ctxfold.schemas.tables import Row, Table

_ARROW_TYPES: dict[object, pa.DataType] = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    datetime: pa.timestamp("us", "UTC"),
    date: pa.date32(),
    list[str]: pa.list_(pa.string()),
    dict[str, int]: pa.map_(pa.string(), pa.int64()),
}


@functools.cache
def arrow_schema(table: Table) -> pa.Schema:
    return pa.schema([(name, _ARROW_TYPES[kind]) for name, kind in table.types.items()])


def to_arrow(table: Table, rows: Sequence[Row]) -> pa.Table:
    schema = arrow_schema(table)
    columns = (list(map(attrgetter(name), rows)) for name in table.columns)
    arrays = [pa.array(column, field.type) for column, field in zip(columns, schema, strict=True)]
    return pa.Table.from_arrays(arrays, schema=schema)
