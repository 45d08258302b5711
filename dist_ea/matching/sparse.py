"""Compiled kernels over sparse rows, and the threads that share them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from dist_ea.compiled import kernel
from dist_ea.store import slices

_SMALLEST_SHARE_OF_WORK = 2048


class Rows(NamedTuple):
    """A CSR matrix in the one set of types that the kernels are compiled for."""

    offsets: np.ndarray
    columns: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Rows":
        return cls(
            matrix.indptr.astype(np.int64, copy=False),
            matrix.indices.astype(np.int32, copy=False),
            matrix.data.astype(np.float32, copy=False),
        )


def in_threads(work: Callable[[slice], tuple[np.ndarray, ...]], count: int) -> list[np.ndarray]:
    """Each of `work`'s results, joined over parts of `range(count)`, on torch's thread count."""
    threads = torch.get_num_threads()
    parts = slices(count, max(_SMALLEST_SHARE_OF_WORK, -(-count // (4 * threads)))) or [slice(0, 0)]
    with ThreadPoolExecutor(threads) as pool:
        return [np.concatenate(results) for results in zip(*pool.map(work, parts), strict=True)]


def matrix_of(
    rows: np.ndarray, columns: np.ndarray, weights: Any, shape: tuple[int, int]
) -> sparse.csr_array:
    """Repeated entries are added up."""
    weights = np.broadcast_to(np.asarray(weights, dtype=np.float32), len(rows))
    return sparse.csr_array((weights, (rows.astype(np.int32), columns.astype(np.int32))), shape)


def scaled(matrix: sparse.csr_array, rows: Any = None, columns: Any = None) -> sparse.csr_array:
    result = matrix.astype(np.float32, copy=True)
    if rows is not None:
        result.data *= np.repeat(rows, np.diff(matrix.indptr))
    if columns is not None:
        result.data *= columns[matrix.indices]
    result.eliminate_zeros()
    return result


def norms(matrix: sparse.csr_array) -> np.ndarray:
    squares = sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
    return np.sqrt(squares @ np.ones(matrix.shape[1], dtype=np.float32))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    return scaled(matrix, rows=1 / np.maximum(norms(matrix), 1e-9))


def places_in_groups(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each row's place in its group, from 0 for the highest score."""
    order = np.lexsort((-scores, groups))
    places = np.empty(len(order), dtype=np.int64)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places


def strongest(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """At most `count` entries of each row."""
    sizes = np.diff(matrix.indptr)
    is_long = np.repeat(sizes > count, sizes)
    if not is_long.any():
        return matrix
    rows = np.repeat(np.arange(len(sizes)), sizes)[is_long]
    result = matrix.copy()
    result.data[is_long] *= places_in_groups(rows, matrix.data[is_long]) < count
    result.eliminate_zeros()
    return result


def top_products(
    queries: sparse.csr_array, postings: sparse.csr_array, count: int, budget: int
) -> sparse.coo_array:
    """The largest entries in each row of `queries @ postings`, roughly.

    A query reads its shortest postings first and stops at `budget` entries, so a feature that
    everyone has costs nothing.
    """
    left, right, width = Rows.of(queries), Rows.of(postings), postings.shape[1]
    rows, columns, products = in_threads(
        lambda part: _top_products(part.start, part.stop, left, right, width, count, budget),
        queries.shape[0],
    )
    return sparse.coo_array((products, (rows, columns)), (queries.shape[0], width))


def overlaps(
    left: sparse.csr_array, right: sparse.csr_array, rows: np.ndarray, others: np.ndarray
) -> list[np.ndarray]:
    """For each pair of rows: their product, and each one's squared weight on shared columns."""
    these, those, width = Rows.of(left), Rows.of(right), left.shape[1]
    return in_threads(
        lambda part: _overlaps(these, those, width, rows[part], others[part]), len(rows)
    )


def entries(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    matrix.sort_indices()
    return _entries(Rows.of(matrix), rows.astype(np.int32), columns.astype(np.int32))


@kernel
def entry(matrix: Rows, row: int, column: int) -> float:
    start, stop = matrix.offsets[row], matrix.offsets[row + 1]
    place = first_at_least(matrix.columns, start, stop, column)
    return matrix.weights[place] if place < stop and matrix.columns[place] == column else 0.0


@kernel
def first_at_least(ordered: np.ndarray, start: int, stop: int, value: int) -> int:
    while start < stop:
        middle = (start + stop) // 2
        if ordered[middle] < value:
            start = middle + 1
        else:
            stop = middle
    return start


@kernel
def best_rivals(groups: np.ndarray, scores: np.ndarray, floor: float) -> np.ndarray:
    """For each row, the highest score among the others of its group."""
    size = groups.max() + 1 if len(groups) else 0
    best, second = np.full(size, floor, np.float32), np.full(size, floor, np.float32)
    for row in range(len(groups)):
        group, score = groups[row], scores[row]
        second[group] = max(second[group], min(best[group], score))
        best[group] = max(best[group], score)
    rivals = np.empty(len(groups), np.float32)
    for row in range(len(groups)):
        group = groups[row]
        rivals[row] = second[group] if scores[row] == best[group] else best[group]
    return rivals


@kernel
def _entries(matrix: Rows, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    found = np.empty(len(rows), np.float32)
    for place in range(len(rows)):
        found[place] = entry(matrix, rows[place], columns[place])
    return found


@kernel
def _top_products(
    start: int, stop: int, queries: Rows, postings: Rows, width: int, count: int, budget: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = (stop - start) * count
    rows, columns = np.empty(most, np.int32), np.empty(most, np.int32)
    products, sums = np.empty(most, np.float32), np.zeros(width, np.float32)
    touched, filled = np.empty(budget + 1, np.int32), 0
    for row in range(start, stop):
        first = queries.offsets[row]
        features = queries.columns[first : queries.offsets[row + 1]]
        lengths = postings.offsets[features + 1] - postings.offsets[features]
        spent = seen = kept = 0
        for place in np.argsort(lengths, kind="mergesort"):
            spent += lengths[place]
            if spent > budget:
                break
            feature, weight = features[place], queries.weights[first + place]
            for posting in range(postings.offsets[feature], postings.offsets[feature + 1]):
                column = postings.columns[posting]
                touched[seen] = column
                seen += sums[column] == 0
                sums[column] += weight * postings.weights[posting]
        for column in touched[:seen]:
            product, sums[column] = sums[column], 0
            if product <= 0 or (kept == count and product <= products[filled + kept - 1]):
                continue
            kept = min(kept + 1, count)
            slot = filled + kept - 1
            while slot > filled and products[slot - 1] < product:
                products[slot], columns[slot] = products[slot - 1], columns[slot - 1]
                slot -= 1
            products[slot], columns[slot] = product, column
        rows[filled : filled + kept] = row
        filled += kept
    return rows[:filled], columns[:filled], products[:filled]


@kernel
def _overlaps(
    left: Rows, right: Rows, width: int, rows: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fastest if equal `rows` stand together."""
    found = np.zeros((3, len(rows)), np.float32)
    spread = np.zeros(width, np.float32)
    for pair in range(len(rows)):
        row, other = rows[pair], others[pair]
        if pair == 0 or row != rows[pair - 1]:
            for place in range(left.offsets[row], left.offsets[row + 1]):
                spread[left.columns[place]] = left.weights[place]
        product = own = theirs = np.float32(0)
        for place in range(right.offsets[other], right.offsets[other + 1]):
            mine, weight = spread[right.columns[place]], right.weights[place]
            product += mine * weight
            own += mine * mine
            theirs += weight * weight * np.float32(mine != 0)
        found[0, pair], found[1, pair], found[2, pair] = product, own, theirs
        if pair + 1 == len(rows) or row != rows[pair + 1]:
            for place in range(left.offsets[row], left.offsets[row + 1]):
                spread[left.columns[place]] = 0
    return found[0], found[1], found[2]
