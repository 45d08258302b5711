"""Divides the space around centroids, and says which partitions a query should search."""

from dataclasses import dataclass
from math import ceil, isqrt

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dist_ea.config import RetrievalSettings
from dist_ea.retrieval.torch_index import top_products

HOMES = 2
TRIAL_QUERIES = 1024
_MOST_PARTITIONS = 2**14
_MOST_TRAINING_ROWS = 2**18
_ROUNDS = 5
# Fewer would save little, since choosing them costs about as much as searching them.
_FEWEST_PROBES = 32
_SECOND_HOME_REPULSION = 0.3
_BLOCK = 8192


def is_partitioned(
    queries: int, vectors: int, settings: RetrievalSettings, device: torch.device
) -> bool:
    if settings.method != "auto":
        return settings.method == "partitioned" and queries * vectors > 0
    fewest_pairs = 2**40 if device.type == "cuda" else 2**31
    return queries * vectors >= fewest_pairs and min(queries, vectors) >= 2**14


def partition_count(queries: int, vectors: int) -> int:
    wanted = 64 * ceil(isqrt(min(queries, vectors)) / 8)
    return max(1, min(wanted, _MOST_PARTITIONS, vectors // 4))


def training_rows(vectors: int, partitions: int) -> np.ndarray:
    return sampled_rows(vectors, min(24 * partitions, _MOST_TRAINING_ROWS))


def sampled_rows(total: int, count: int) -> np.ndarray:
    return np.random.default_rng(0).choice(total, min(count, total), replace=False)


def enough_probes(needed: np.ndarray, recall: float, partitions: int) -> int:
    """The fewest that serve that share of the trial queries, given what each of them needed."""
    if recall == 1:
        return partitions
    enough = np.quantile(needed, recall, method="higher") if len(needed) else 0
    return min(max(int(enough), _FEWEST_PROBES), partitions)


@dataclass(frozen=True)
class Partitions:
    """Each side is seen from its own centre, or a few partitions would draw all the queries."""

    query_centre: Tensor
    vector_centre: Tensor
    centroids: Tensor  # in the dtype in which to multiply

    @classmethod
    def fit(cls, queries: Tensor, vectors: Tensor, count: int, dtype: torch.dtype) -> "Partitions":
        """From samples in random order. Dividing regions first makes k-means far cheaper."""
        query_centre, vector_centre = _centre(queries), _centre(vectors)
        points = torch.cat([_directions(b, vector_centre, dtype) for b in vectors.split(_BLOCK)])
        regions = _closest(points, _k_means(points, points[: isqrt(count)], _ROUNDS))
        sizes = regions.bincount().cpu()
        shares = (sizes.cumsum(0) * count // len(points)).diff(prepend=sizes.new_zeros(1))
        members = (points[rows] for rows in regions.argsort(stable=True).split(sizes.tolist()))
        starts = [
            _k_means(region, region[:share], _ROUNDS)
            for region, share in zip(members, shares.tolist(), strict=True)
            if share
        ]
        return cls(query_centre, vector_centre, _k_means(points, torch.cat(starts), 1))

    def __len__(self) -> int:
        return len(self.centroids)

    def homes(self, vectors: Tensor) -> Tensor:
        """Two for each. The second lies another way, to catch the queries that miss the first."""
        found = []
        for block in vectors.split(_BLOCK):
            points = _directions(block, self.vector_centre, self.centroids.dtype)
            first = _closest(points, self.centroids)
            away = (points - _SECOND_HOME_REPULSION * self.centroids[first]).round_()
            others = top_products(away, self.centroids, 2)[1]
            second = torch.where(others[:, 0] == first, others[:, -1], others[:, 0])
            found.append(torch.stack([first, second], 1))
        return torch.cat(found)

    def probes(self, queries: Tensor, count: int) -> Tensor:
        blocks = (self._affinities(block) for block in queries.split(512))
        return torch.cat([block.topk(count, sorted=False).indices.int() for block in blocks])

    def probes_needed(self, queries: Tensor, nearest: Tensor) -> np.ndarray:
        """With how many probes each query is sure to meet the vector beside it."""
        affinities = self._affinities(queries)
        at_home = affinities.gather(1, self.homes(nearest)).amax(1, keepdim=True)
        return ((affinities >= at_home).sum(1) * queries.any(1)).cpu().numpy()

    def _affinities(self, queries: Tensor) -> Tensor:
        return _directions(queries, self.query_centre, self.centroids.dtype) @ self.centroids.T


def _centre(vectors: Tensor) -> Tensor:
    """Of those that are not zero. NumPy adds in one order, whatever the number of threads."""
    rows = vectors[:_BLOCK].float().cpu().numpy()
    return torch.from_numpy(rows.sum(0) / max(1, int(rows.any(1).sum()))).to(vectors.device)


def _directions(vectors: Tensor, centre: Tensor | float, dtype: torch.dtype) -> Tensor:
    """Whole numbers, whose products add up exactly in any order, and so with any threads."""
    return functional.normalize(vectors.float() - centre).mul_(2048).round_().to(dtype)


def _closest(points: Tensor, centroids: Tensor) -> Tensor:
    return top_products(points, centroids, 1)[1][:, 0]


def _k_means(points: Tensor, centroids: Tensor, rounds: int) -> Tensor:
    for _ in range(rounds):
        sums = torch.zeros_like(centroids, dtype=torch.float64)
        for block in points.split(_BLOCK):
            sums.index_add_(0, _closest(block, centroids), block.double())
        moved = _directions(sums, 0, centroids.dtype)
        centroids = torch.where(sums.any(1, keepdim=True), moved, centroids)
    return centroids
