"""Reducing bags of embeddings, with no array that has a row for every id."""

from minitorch.backend import Array, blocks, xp
from minitorch.kernels import Needed, Result
from minitorch.kernels.groups import gather_and_reduce


def bag_sums(table: Array, scales: Array, ids: Array, bags: Array, *, count: int) -> Result:
    """out[bag] += scale · table[id];  dtable[id] += scale · grad[bag],
    dscale = table[id] · grad[bag]
    """
    cuts = blocks.cut(ids, 16 * table.shape[1])

    def send(rows: Array, source: Array, target: Array, length: int) -> Array:
        out = xp.full((length, rows.shape[1]), 0, like=rows)
        for cut in cuts:
            xp.add_at(out, (target[cut],), xp.take(rows, (source[cut],)) * scales[cut, None])
        return out

    def backward(grad: Array, needed: Needed) -> list[Array]:
        grad, dscales = xp.contiguous(grad), xp.empty_like(scales)
        for cut in cuts if needed[1] else ():
            rows = xp.take(table, (ids[cut],)), xp.take(grad, (bags[cut],))
            dscales[cut] = xp.dot_rows(*rows)[:, 0]
        return [send(grad, bags, ids, len(table)) if needed[0] else None, dscales, None, None]

    return send(table, ids, bags, count), backward


def bag_maxima(table: Array, ids: Array, bags: Array, *, count: int) -> Result:
    """out[bag] = the largest of its table[id];  dtable = grad, shared by the rows that tie"""
    return gather_and_reduce(table, ids, bags, count=count, largest=True)
