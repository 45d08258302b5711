"""Multiplies each partition by the queries that probe it, and keeps every query's best."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from dist_ea.compiled import kernel
from dist_ea.config import RetrievalSettings
from dist_ea.retrieval.partitions import Partitions
from dist_ea.retrieval.torch_index import tile_shape

_VISITS_PER_PARTITION = 2048


def queries_per_scan(partitions: int, probes: int, settings: RetrievalSettings) -> int:
    """A scan reads all the vectors, so it takes enough queries to put each to much use."""
    return min(_VISITS_PER_PARTITION * partitions // probes, 4 * settings.shard_size)


class Scan:
    """`products` and `rows` hold each query's best so far, best first."""

    def __init__(self, queries: Tensor, partitions: Partitions, probes: int, first: Tensor) -> None:
        """`first` are the first vectors, as many as are wanted. They fill what the probes leave."""
        self._queries = queries.float().contiguous()
        self._visitors = _visitors(partitions.probes(queries, probes), len(partitions))
        is_on_cpu = queries.device.type == "cpu"
        self._keep = self._keep_by_kernel if is_on_cpu else self._keep_by_sorting
        self._rough = self._queries.to(partitions.centroids.dtype if is_on_cpu else torch.float32)
        self._errors = self._queries.norm(dim=1) * (1.5 * torch.finfo(self._rough.dtype).eps + 1e-4)
        self.products = self._queries.new_full((len(queries), len(first)), -torch.inf)
        self.rows = torch.full_like(self.products, -1, dtype=torch.int64)
        everyone, rows = (torch.arange(len(x), device=queries.device) for x in (queries, first))
        self._meet(everyone, first, rows)

    def add(self, vectors: Tensor, rows: Tensor, homes: Tensor) -> None:
        """Searches vectors that are sorted by their homes."""
        partitions, sizes = (part.tolist() for part in homes.unique_consecutive(return_counts=True))
        members = zip(partitions, vectors.split(sizes), rows.split(sizes), strict=True)
        for partition, its_vectors, its_rows in members:
            if len(self._visitors[partition]):
                self._meet(self._visitors[partition], its_vectors, its_rows)

    def _meet(self, visitors: Tensor, vectors: Tensor, rows: Tensor) -> None:
        height, width = tile_shape(vectors.device)
        for part, part_rows in zip(vectors.split(width), rows.split(width), strict=True):
            self._keep(visitors.split(height), part.float().contiguous(), part_rows.contiguous())

    def _keep_by_kernel(self, groups: tuple[Tensor, ...], vectors: Tensor, rows: Tensor) -> None:
        rough, longest = vectors.to(self._rough.dtype).T, vectors.norm(dim=1).max().item()
        state = (self._queries, self._errors, vectors, rows, self.products, self.rows)
        arrays = [tensor.numpy() for tensor in state]
        for visitors in groups:
            estimates = (self._rough.index_select(0, visitors) @ rough).float()
            _insert(estimates.numpy(), visitors.int().numpy(), longest, *arrays)

    def _keep_by_sorting(self, groups: tuple[Tensor, ...], vectors: Tensor, rows: Tensor) -> None:
        count = self.rows.shape[1]
        for visitors in groups:
            products, columns = (self._queries[visitors] @ vectors.T).topk(min(count, len(rows)))
            joined = torch.cat([self.rows[visitors], rows[columns]], 1)
            is_repeat = (joined[:, count:, None] == joined[:, None]).tril(count - 1).any(2)
            offered = [self.products[visitors], products.masked_fill(is_repeat, -torch.inf)]
            self.products[visitors], order = torch.cat(offered, 1).topk(count)
            self.rows[visitors] = joined.gather(1, order)


def _visitors(probes: Tensor, partitions: int) -> tuple[Tensor, ...]:
    """The queries that probe each partition."""
    columns = probes.flatten().cpu().numpy()
    starts = np.arange(0, len(columns) + 1, probes.shape[1], dtype=np.int32)
    shape = (len(probes), partitions)
    visits = sparse.csr_array((np.ones(len(columns), bool), columns, starts), shape).tocsc()
    return torch.from_numpy(visits.indices).to(probes.device).split(np.diff(visits.indptr).tolist())


@kernel
def _insert(
    estimates: np.ndarray,
    visitors: np.ndarray,
    longest: float,
    queries: np.ndarray,
    errors: np.ndarray,
    vectors: np.ndarray,
    rows: np.ndarray,
    best: np.ndarray,
    best_rows: np.ndarray,
) -> None:
    """Works out in float32 every product whose estimate is within its error of being kept."""
    last = best.shape[1] - 1
    for visit, query in enumerate(visitors):
        error = np.float32(errors[query] * longest)
        floor = best[query, last] - error
        for column in range(len(rows)):
            if estimates[visit, column] <= floor:
                continue
            row, is_new = rows[column], True
            for place in range(last + 1):
                is_new &= best_rows[query, place] != row
            if not is_new:
                continue
            product, place = np.dot(queries[query], vectors[column]), last + 1
            while place and (product, -row) > (
                best[query, place - 1],
                -best_rows[query, place - 1],
            ):
                place -= 1
            if place <= last:
                for lower in range(last, place, -1):
                    best[query, lower] = best[query, lower - 1]
                    best_rows[query, lower] = best_rows[query, lower - 1]
                best[query, place], best_rows[query, place] = product, row
                floor = best[query, last] - error
