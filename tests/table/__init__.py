"""The op table: a row for each operation. `row.py` says what a row holds."""

from tests.table import (
    activations,
    creation,
    decompositions,
    elementwise,
    gnn,
    images,
    in_place,
    indexing,
    layers,
    linalg,
    losses,
    placing,
    reductions,
    shapes,
    sorting,
    statistics,
)
from tests.table.row import ROWS

__all__ = [
    "ROWS",
    "activations",
    "creation",
    "decompositions",
    "elementwise",
    "gnn",
    "images",
    "in_place",
    "indexing",
    "layers",
    "linalg",
    "losses",
    "placing",
    "reductions",
    "shapes",
    "sorting",
    "statistics",
]
