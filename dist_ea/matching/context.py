"""A likeness means little until it is set against its rivals' and against the links so far."""

import numpy as np

from dist_ea.matching.chance import LEVELS, level_of
from dist_ea.matching.pairs import Beliefs, Features, Pairs
from dist_ea.matching.sparse import best_rivals, entries

_CONTESTED = (
    *("telling arcs", "telling firm arcs", "shared rare neighbours", "near", "far", "region"),
    *("profile", "open neighbours' profile", "source arc balance", "target arc balance"),
    *("letters", "stretches", "sounds", "words", "translated words", "translated letters"),
    *("best value", "rare values found", "attribute odds", "first attribute", "encoder", "model"),
    *("values", "records", "attribute likeness"),
)
_GRADED_EDGES = ("near", "profile", "model")
_GRADED_VALUES = ("letters", "words", "best value", "translated words", "encoder")
_CLEAR_LEAD = 0.15
_STEPS_OF_RICHNESS = 3


def leads(features: Features, pairs: Pairs) -> Features:
    """Over the best rival of each end."""
    found: Features = {}
    for name in filter(features.__contains__, _CONTESTED):
        likeness, is_known = np.asarray(features[name]), features.get(f"has {name}", 1.0)
        margins = [(likeness - best_rivals(ends, likeness, 0.0)) * is_known for ends in pairs.ends]
        for side, margin in zip(("source", "target"), margins, strict=True):
            found[f"{name}, lead at the {side}"] = np.arcsinh(8 * margin)
        if name == "letters":
            entities = min(np.count_nonzero(np.bincount(ends)) for ends in pairs.ends)
            found["clear leads"] = np.sum(np.minimum(*margins) > _CLEAR_LEAD) / max(1, entities)
    return found


def grades(features: Features, pairs: Pairs, beliefs: Beliefs) -> Features:
    """The share of links that are no more alike than this pair.

    Links chosen for their values would make values look too reliable. So values are graded by the
    links that edges vouch for, and the other way round.
    """
    chances = entries(beliefs.matrix, *pairs.ends)
    links = np.flatnonzero(chances > 0.5)

    def of_links(name: str, otherwise: float) -> np.ndarray:
        return np.broadcast_to(features.get(name, otherwise), len(pairs))[links]

    by_edges = np.minimum(of_links("shared firm neighbours", 2) / 1.5, 1) ** 4
    by_values = np.minimum(of_links("letters", 1) / 0.8, 1) ** 2
    found: Features = {}
    for names, vouched in ((_GRADED_VALUES, by_edges), (_GRADED_EDGES, by_values)):
        for name in filter(features.__contains__, names):
            levels = level_of(np.asarray(features[name]))
            weights = (vouched + 0.01) * chances[links] * of_links(f"has {name}", 1)
            below = np.bincount(levels[links], weights, LEVELS + 1).cumsum()
            grade = np.log((below + 1) / (below[-1] + 1)).astype(np.float32)
            found[f"{name}, among links"] = grade[levels] * features.get(f"has {name}", 1.0)
            if name == "letters":
                found["letters of links"] = weights @ of_links(name, 0) / (below[-1] + 1)
    return found


def coverage(richness: list[np.ndarray], pairs: Pairs, beliefs: Beliefs) -> Features:
    """How many entities have a partner. Those of which most is known show the true overlap."""
    found: Features = {}
    for side, rich, matched, ends in zip(
        ("source", "target"), richness, beliefs.matched, pairs.ends, strict=True
    ):
        step = (_STEPS_OF_RICHNESS * np.log1p(rich)).astype(np.intp)
        # An entity of which nothing is known could not have been matched.
        counted = rich >= min(rich.max(), 1e-6)
        usual, bar = matched[counted].mean(), np.quantile(rich[counted], 0.8)
        of_step = (np.bincount(step, matched) + 5 * usual) / (np.bincount(step) + 5)
        found |= {
            f"{side}s matched": float(usual),
            f"rich {side}s matched": float(matched[rich >= bar].mean()),
            f"like {side}s matched": of_step.astype(np.float32)[step[ends]],
        }
    return found
