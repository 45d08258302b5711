"""How alike two different things get by chance: as alike as the closest two within one graph.

If no pair across the graphs is closer than that, they have nothing in common. This needs no links,
so wrong ones cannot confirm themselves by it.
"""

import numpy as np
from scipy import sparse

from dist_ea.matching.pairs import Features
from dist_ea.matching.sparse import overlaps, top_products

_ENTITIES_TRIED, _CANDIDATES, _BUDGET = 2000, 4, 1500
LEVELS = 100


class Chance:
    def __init__(self, source: sparse.csr_array, target: sparse.csr_array) -> None:
        postings = source.T.tocsr(), target.T.tocsr()
        self._across, self._within = [], []
        for own, other, index in ((source, target, postings[1]), (target, source, postings[0])):
            self._across.append(_reaching(own, other, index))
            self._within.append(_reaching(other, other, index))

    def features(self, name: str, likeness: np.ndarray) -> Features:
        features: Features = {}
        levels = level_of(likeness)
        for side, across, within in zip(
            ("source", "target"), self._across, self._within, strict=True
        ):
            features |= {
                f"{name}, rarely by chance for a {side}": -np.log(within)[levels],
                f"{name}, beyond chance for a {side}": np.log(across / within)[levels],
                f"{side}s beyond chance by {name}": float((across - within).max()),
            }
        return features


def level_of(likeness: np.ndarray) -> np.ndarray:
    return (LEVELS * likeness + 0.5).clip(0, LEVELS).astype(np.intp)


def _reaching(
    own: sparse.csr_array, other: sparse.csr_array, postings: sparse.csr_array
) -> np.ndarray:
    """For each level, the share of entities whose closest other is at least that alike."""
    tried = np.flatnonzero(np.diff(own.indptr))[:_ENTITIES_TRIED]
    found = top_products(own[tried], postings, _CANDIDATES, _BUDGET)
    likeness = overlaps(own, other, tried[found.row], found.col)[0]
    if own is other:
        likeness *= tried[found.row] != found.col
    best = np.zeros(len(tried), dtype=np.float32)
    np.maximum.at(best, found.row, likeness)
    reaching = np.bincount(level_of(best), minlength=LEVELS + 1)[::-1].cumsum()[::-1]
    return ((reaching + 1) / (len(tried) + 1)).astype(np.float32)
