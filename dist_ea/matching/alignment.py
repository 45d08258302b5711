"""What a matcher decides."""

from dataclasses import dataclass

import numpy as np

CANDIDATES_PER_SOURCE = 10
# Scores closer than this differ by rounding alone, and count as a tie.
TIE = 2e-6


@dataclass(frozen=True)
class ScoredPairs:
    """Sorted by source, and within a source from best to worst."""

    sources: np.ndarray
    targets: np.ndarray
    confidences: np.ndarray

    def where(self, keep: np.ndarray) -> "ScoredPairs":
        return ScoredPairs(self.sources[keep], self.targets[keep], self.confidences[keep])

    def places(self) -> np.ndarray:
        """Each pair's place among those of its source, from 1."""
        return np.arange(len(self.sources)) - np.searchsorted(self.sources, self.sources) + 1


@dataclass(frozen=True)
class Alignment:
    links: ScoredPairs
    candidates: ScoredPairs
