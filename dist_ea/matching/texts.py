"""Evidence from all of an entity's values together, whichever attributes hold them."""

import numpy as np
from scipy import sparse

from dist_ea.matching.chance import Chance
from dist_ea.matching.lexicon import lexicon
from dist_ea.matching.pairs import Beliefs, Features, Found, Pairs, nearest
from dist_ea.matching.side import Side
from dist_ea.matching.sparse import matrix_of, norms, overlaps, scaled, strongest, unit_rows
from dist_ea.matching.tokens import Tokens

_MOST_VALUES, _MOST_TOKENS = 64, 512
_ECHO = 0.25
_SEARCH_BUDGET = 1500
_CANDIDATES = {
    "letters": 3,
    "stretches": 3,
    "words": 3,
    "sounds": 2,
    "values": 2,
    "records": 2,
    "translated words": 3,
    "translated letters": 2,
}


class Texts:
    def __init__(self, tokens: Tokens, sizes: tuple[int, int], worth: list[np.ndarray]) -> None:
        """`worth` weighs each side's attributes."""
        self.held = [
            strongest(_held(facts, tokens, size, weights), _MOST_VALUES)
            for facts, size, weights in zip(tokens.facts, sizes, worth, strict=True)
        ]
        self.information = [norms(scaled(held, columns=tokens.information)) for held in self.held]
        self.views = {}
        for name, vectors in tokens.vectors.items():
            source, target = (strongest(held @ vectors, _MOST_TOKENS) for held in self.held)
            self.views[name] = unit_rows(source), unit_rows(target)
        self._chance = {name: Chance(*self.views[name]) for name in ("letters", "words")}
        # A word that the other graph never uses may be a translation. One that it uses is missing.
        words = self.views["words"]
        self._familiar = [
            norms(scaled(own, columns=other.sum(axis=0) > 0)) ** 2
            for own, other in (words, words[::-1])
        ]

    def translate(self, beliefs: Beliefs) -> None:
        for name in ("words", "letters"):
            source, target = self.views[name]
            translated = strongest(source.sign() @ lexicon(source, target, beliefs), _MOST_TOKENS)
            rarity = np.log1p(target.shape[0] / (target.sign().sum(axis=0) + 1))
            self.views[f"translated {name}"] = (
                unit_rows(scaled(translated, columns=rarity)),
                target,
            )

    def candidates(self, asking: Found, offered: Found) -> list[Found]:
        return [
            found
            for name, count in _CANDIDATES.items()
            for found in nearest(self.views[name], asking, offered, count, _SEARCH_BUDGET)
        ]

    def features(self, pairs: Pairs) -> Features:
        features: Features = {}
        shared = {}
        for name, vectors in self.views.items():
            features[name], *shared[name] = overlaps(*vectors, *pairs.ends)
        for name, chance in self._chance.items():
            features |= chance.features(name, np.asarray(features[name]))
        for side, name in enumerate(("source", "target")):
            ends = pairs.ends[side]
            features |= {
                **{f"{name} {view} shared": shared[view][side] for view in ("letters", "words")},
                f"{name} digits missed": _sizes(self.views["digits"][side]).clip(0, 1)[ends]
                - shared["digits"][side],
                f"{name} familiar words missed": self._familiar[side][ends] - shared["words"][side],
                f"{name}s' words familiar": _mean_of_held(self._familiar[side], self.held[side]),
                f"{name} value count": np.log1p(_sizes(self.held[side]))[ends],
                f"{name}s with a value of their own": _share_with_own_value(self.held[side]),
                f"{name} information": np.log1p(self.information[side])[ends],
            }
        features["translated words shared"] = shared["translated words"][1]
        features["shared information"] = np.log1p(
            np.sqrt(self.information[0][pairs.sources] * self.information[1][pairs.targets])
            * features["words"]
        )
        return features


def echoes(side: Side, facts: np.ndarray, tokens: Tokens) -> np.ndarray:
    """Holders of synonyms and the like. Searched by their text, they would rival their owners."""
    is_echo = np.zeros(len(side), dtype=bool)
    owners, relations, holders = side.edges[side.is_holder[side.edges[:, 2]]].T
    if len(holders):
        held = matrix_of(facts[:, 0], facts[:, 2], 1, (len(side), len(tokens.texts)))
        own = (held - matrix_of(owners, holders, 1, (len(side), len(side))) @ held).maximum(0)
        held, own = (unit_rows(values @ tokens.vectors["letters"]) for values in (held, own))
        _, repeated, _ = overlaps(held, own, holders, owners)
        is_echo[holders] = (np.bincount(relations, repeated - _ECHO) > 0)[relations]
    return is_echo


def _held(facts: np.ndarray, tokens: Tokens, size: int, worth: np.ndarray) -> sparse.csr_array:
    """Entities by values."""
    entities, attributes, values = facts.T
    weights = tokens.rarity[values] * worth[attributes]
    return matrix_of(entities, values, weights, (size, len(tokens.texts)))


def _share_with_own_value(held: sparse.csr_array) -> float:
    """Where namesakes abound within a graph, an equal name across graphs proves less."""
    is_own = np.bincount(held.indices, minlength=held.shape[1]) == 1
    return _mean_of_held(held @ is_own > 0, held)


def _mean_of_held(of_entities: np.ndarray, held: sparse.csr_array) -> float:
    """Over the entities that have values."""
    return float(of_entities.sum() / (np.sum(_sizes(held) > 0) + 1e-9))


def _sizes(matrix: sparse.csr_array) -> np.ndarray:
    return np.diff(matrix.indptr).astype(np.float32)
