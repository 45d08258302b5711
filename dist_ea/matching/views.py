"""Entities as sparse vectors that are worked out when asked for, since all would not fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from dist_ea.compiled import kernel
from dist_ea.matching.products import overlaps, products
from dist_ea.matching.sharing import shards_of
from dist_ea.matching.sparse import Rows, narrowed, stacked


@dataclass(frozen=True)
class Computed:
    rows_of: Callable[[np.ndarray], sparse.csr_array]
    shape: tuple[int, int]

    def __getitem__(self, entities: np.ndarray) -> sparse.csr_array:
        return self.rows_of(entities)


View: TypeAlias = Computed | sparse.csr_array


def view_of(
    rows_of: Callable[[np.ndarray], sparse.csr_array], shape: tuple[int, int], most_shards: int = 1
) -> View:
    """A small one is worked out once and kept."""
    if len(shards_of(shape[0])) > most_shards:
        return Computed(rows_of, shape)
    return stacked(lambda shard: rows_of(np.arange(shard.start, shard.stop)), shape[0])


def blocks(view: View, entities: np.ndarray) -> Iterator[tuple[np.ndarray, sparse.csr_array]]:
    for shard in shards_of(len(entities)):
        yield entities[shard], view[entities[shard]]


def holder_counts(view: View, entities: np.ndarray) -> np.ndarray:
    """For each column, how many of the entities have it."""
    counts = np.zeros(view.shape[1], dtype=np.int32)
    for _, rows in blocks(view, entities):
        _count(Rows.of(rows), counts)
    return counts


class Index:
    """The entities that have each column, unless they are more than a search may read."""

    def __init__(
        self, view: View, entities: np.ndarray, budget: int, counts: np.ndarray | None = None
    ) -> None:
        """`counts` are the `holder_counts`, if those are at hand."""
        counts = holder_counts(view, entities) if counts is None else counts
        is_kept = counts <= budget
        offsets = narrowed(np.concatenate([[0], np.cumsum(counts * is_kept)]))
        holders, weights = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32)
        self._postings, self._budget = Rows(offsets, holders, weights, view.shape[0]), budget
        places = np.where(is_kept, offsets[:-1], -1)
        for some, rows in blocks(view, entities):
            _post(Rows.of(rows), some.astype(np.int32), places, self._postings)

    def nearest(self, queries: sparse.csr_array, count: int) -> sparse.csr_array:
        """Queries by entities: roughly the largest products."""
        return products(queries, self._postings, count, self._budget)


class Ends:
    """The distinct entities of some pairs, so that each one's row is worked out once."""

    def __init__(self, sources: np.ndarray, targets: np.ndarray) -> None:
        self.sources, rows = np.unique(sources, return_inverse=True)
        self.targets, others = np.unique(targets, return_inverse=True)
        self.places = rows.astype(np.int32), others.astype(np.int32)

    def rows(self, source: View, target: View) -> tuple[sparse.csr_array, sparse.csr_array]:
        return source[self.sources], target[self.targets]

    def overlaps(self, source: View, target: View) -> np.ndarray:
        return overlaps(*self.rows(source, target), *self.places)


@kernel
def _count(rows: Rows, counts: np.ndarray) -> None:
    for column in rows.columns:
        counts[column] += 1


@kernel
def _post(rows: Rows, entities: np.ndarray, places: np.ndarray, postings: Rows) -> None:
    for row, entity in enumerate(entities):
        for own in range(rows.offsets[row], rows.offsets[row + 1]):
            place = places[rows.columns[own]]
            if place >= 0:
                postings.columns[place], postings.weights[place] = entity, rows.weights[own]
                places[rows.columns[own]] += 1
