"""The op table: a row for each operation. `row.py` says what a row holds."""

from tests.table import elementwise, layers, losses, reducing, shaping
from tests.table.row import ROWS

__all__ = ["ROWS", "elementwise", "layers", "losses", "reducing", "shaping"]
