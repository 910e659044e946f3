"""Files and frames as one kind of table, whose every cell can be named in a message.

`read_table` reads a whole source and `read_batches` a bounded piece at a time. A `Table` keeps
its cells as they came. `numbers`, `dates` and `labels` read one column in one way, and
`column_kind` says which way fits.
"""

from oddsmith.tables.reading.dates import dates
from oddsmith.tables.reading.kinds import Kind, column_kind, column_kinds, is_identifier, quantities
from oddsmith.tables.reading.labels import Labels, labels, number_text
from oddsmith.tables.reading.numbers import numbers
from oddsmith.tables.reading.opening import matching_files, read_batches, read_table
from oddsmith.tables.reading.table import ReadOptions, Table, find_name, suggestion

__all__ = [
    "Kind",
    "Labels",
    "ReadOptions",
    "Table",
    "column_kind",
    "column_kinds",
    "dates",
    "find_name",
    "is_identifier",
    "labels",
    "matching_files",
    "number_text",
    "numbers",
    "quantities",
    "read_batches",
    "read_table",
    "suggestion",
]
