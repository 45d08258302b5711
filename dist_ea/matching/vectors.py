"""Evidence from dense vectors: the encoder's of some values, or a trained model's."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from dist_ea.compiled import kernel
from dist_ea.matching.pairs import Features, Found, Pairs
from dist_ea.matching.sparse import in_threads
from dist_ea.retrieval.torch_index import top_products

_CANDIDATES = 5


@dataclass(frozen=True)
class Vectors:
    """Unit vectors for some entities of each side."""

    rows: Found  # each entity's row, or -1
    vectors: tuple[np.ndarray, np.ndarray]
    candidates: list[Found]

    @classmethod
    def of_values(
        cls, held: list[sparse.csr_array], value_vectors: np.ndarray, device: torch.device
    ) -> "Vectors":
        """Centred on each side, which takes out most of what a language adds to its texts."""
        entities = [np.flatnonzero(np.diff(side.indptr)) for side in held]
        rows, vectors = [], []
        for side, chosen in zip(held, entities, strict=True):
            sums = unit(side[chosen] @ value_vectors.astype(np.float32))
            vectors.append(unit(sums - sums.sum(axis=0) / (len(sums) + 10)))
            rows.append(np.full(side.shape[0], -1))
            rows[-1][chosen] = np.arange(len(chosen))
        candidates = []
        for side, other in ((0, 1), (1, 0)):
            queries, offered = (torch.from_numpy(vectors[i]).to(device) for i in (side, other))
            best = top_products(queries, offered, _CANDIDATES)[1].cpu().numpy()
            ends = np.repeat(entities[side], best.shape[1]), entities[other][best.ravel()]
            candidates.append((ends[side], ends[other]))
        return cls((rows[0], rows[1]), (vectors[0], vectors[1]), candidates)

    def features(self, pairs: Pairs, name: str) -> Features:
        left, right = self.rows[0][pairs.sources], self.rows[1][pairs.targets]
        return {
            name: cosines(self.vectors, left, right),
            f"has {name}": ((left >= 0) & (right >= 0)).astype(np.float32),
        }


def cosines(
    vectors: tuple[np.ndarray, np.ndarray], rows: np.ndarray, others: np.ndarray
) -> np.ndarray:
    rows, others = rows.astype(np.int32, copy=False), others.astype(np.int32, copy=False)
    return in_threads(lambda part: (_cosines(*vectors, rows[part], others[part]),), len(rows))[0]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


@kernel
def _cosines(
    left: np.ndarray, right: np.ndarray, rows: np.ndarray, others: np.ndarray
) -> np.ndarray:
    cosines = np.zeros(len(rows), np.float32)
    for pair in range(len(rows)):
        if rows[pair] >= 0 and others[pair] >= 0:
            cosines[pair] = np.dot(left[rows[pair]], right[others[pair]])
    return cosines
