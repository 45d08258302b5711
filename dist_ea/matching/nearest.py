"""Each source takes its nearest target, as in the papers. The confidence is the cosine."""

import numpy as np

from dist_ea.matching.alignment import CANDIDATES_PER_SOURCE, TIE, Alignment, ScoredPairs


def match_nearest(
    targets: np.ndarray,
    cosines: np.ndarray,
    target_count: int,
    seeds: np.ndarray,
    threshold: float | None,
    many: bool,
) -> Alignment:
    """`targets` and `cosines` have a row for each source, best first."""
    sources = np.repeat(np.arange(len(targets)), targets.shape[1])
    found = ScoredPairs(sources, targets.ravel(), cosines.ravel().clip(-1, 1))
    # Only an entity of which nothing is known has a cosine of exactly zero.
    found = found.where(found.confidences != 0)
    free = found.where(~np.isin(found.sources, seeds[:, 0]))
    if not many:
        free = free.where(~np.isin(free.targets, seeds[:, 1]))
    # More targets may tie with the last one found, so it cannot be a clear winner.
    if targets.shape[1] < target_count:
        free = free.where(free.confidences > cosines[free.sources, -1] + TIE)
    links = free.where(_clear_winners(free.sources, free.confidences))
    if not many:
        links = links.where(_clear_winners(links.targets, links.confidences))
    if threshold is not None:
        links = links.where(links.confidences >= threshold - TIE)
    return Alignment(
        _with_seeds(links, seeds), found.where(found.places() <= CANDIDATES_PER_SOURCE)
    )


def _clear_winners(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Which rows beat all others of their group. A tie has no winner: only ids could break it."""
    order = np.lexsort((-scores, groups))
    groups, scores = groups[order], scores[order]
    same_group = groups[1:] == groups[:-1]
    wins = np.ones(len(order), dtype=bool)
    wins[order[1:][same_group]] = False
    wins[order[:-1][same_group & (scores[:-1] - scores[1:] <= TIE)]] = False
    return wins


def _with_seeds(links: ScoredPairs, seeds: np.ndarray) -> ScoredPairs:
    joined = ScoredPairs(
        np.concatenate([links.sources, seeds[:, 0]]),
        np.concatenate([links.targets, seeds[:, 1]]),
        np.concatenate([links.confidences, np.ones(len(seeds), dtype=np.float32)]),
    )
    return joined.where(np.lexsort((joined.targets, joined.sources)))
