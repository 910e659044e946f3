"""From a table to the numeric design of a model, learned from training rows and then frozen.

1. `make_plan(tables, Request(...))` settles which columns are used, and how each is read.
2. `summarize(plan, table)` gives a `Summary` of one batch, and summaries `merge`.
3. `freeze(plan, summary)` gives the `Design`. For a resample, repeat steps 2 and 3 on
   `table.take(rows)`, and pass the whole table's `outcome`.
4. `encode(design, table)` gives the matrix, with the causes of unusable rows.

`design_to_data` and `design_from_data` save and load a design. `RowScorer` and `sql_scores`
score one dict, or a database's rows, through the same expressions as `encode`.

Examples
--------
>>> from oddsmith.tables.reading import read_table
>>> table = read_table({"y": [0, 1, 1], "x": [0.5, 2.5, 1.0], "home": ["own", "rent", "own"]})
>>> plan = make_plan([table], Request(target="y"))
>>> freeze(plan, summarize(plan, table)).columns
['x', 'home[T.rent]']
"""

from oddsmith.tables.design.encoding import Encoded, Problem, Unseen, encode
from oddsmith.tables.design.freezing import freeze
from oddsmith.tables.design.frozen import Design, Term
from oddsmith.tables.design.matrix import Inputs, matrix, slopes
from oddsmith.tables.design.outcome import Outcome
from oddsmith.tables.design.plan import Plan, Request, make_plan
from oddsmith.tables.design.rows import RowScorer
from oddsmith.tables.design.saving import design_from_data, design_to_data
from oddsmith.tables.design.sql import sql_name, sql_number, sql_scores, sql_text
from oddsmith.tables.design.summary import Summary, summarize
from oddsmith.tables.design.variables import Category, Quantity

__all__ = [
    "Category",
    "Design",
    "Encoded",
    "Inputs",
    "Outcome",
    "Plan",
    "Problem",
    "Quantity",
    "Request",
    "RowScorer",
    "Summary",
    "Term",
    "Unseen",
    "design_from_data",
    "design_to_data",
    "encode",
    "freeze",
    "make_plan",
    "matrix",
    "slopes",
    "sql_name",
    "sql_number",
    "sql_scores",
    "sql_text",
    "summarize",
]
