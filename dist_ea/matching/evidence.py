"""All that two graphs offer for and against a pair. Any kind of evidence may be missing."""

import numpy as np

from dist_ea.matching.attributes import Attributes
from dist_ea.matching.pairs import Beliefs, Features, Found, Pairs
from dist_ea.matching.relations import Arcs, RelationSchema, relation_features
from dist_ea.matching.side import Side
from dist_ea.matching.sparse import best_rivals, entries
from dist_ea.matching.surroundings import Comparison, Surroundings
from dist_ea.matching.texts import Texts, echoes
from dist_ea.matching.tokens import Tokens
from dist_ea.matching.vectors import Vectors

# Likenesses that are also given as a lead over the best rival of each end.
_CONTESTED = (
    *("telling arcs", "telling firm arcs", "shared rare neighbours", "near", "far", "profile"),
    *("open neighbours' profile", "region"),
    *("source arc balance", "target arc balance"),
    *("letters", "stretches", "sounds", "words", "translated", "best value", "rare values found"),
    *("attribute odds", "first attribute", "encoder", "model"),
)
# Likenesses that are also placed among those of the links so far.
_GRADED = ("near", "profile", "letters", "words", "best value", "translated", "encoder", "model")
_LINKS_READ = 5000
_CLEAR_LEAD = 0.15


class Evidence:
    def __init__(self, sides: tuple[Side, Side], same_iris: Pairs) -> None:
        self.sides, self.same_iris = sides, same_iris
        self.shape = len(sides[0]), len(sides[1])
        self.has_edges = all(len(side.edges) for side in sides)
        self.has_values = all(len(side.facts) for side in sides)
        self.vectors: dict[str, Vectors] = {}
        self.is_echo = [np.zeros(size, dtype=bool) for size in self.shape]
        if self.has_edges:
            self.arcs = Arcs(sides[0]), Arcs(sides[1])
            self._surroundings = [*map(Surroundings, sides, self.arcs)]
        if self.has_values:
            self.tokens = Tokens(sides)
            counts = len(sides[0].attributes), len(sides[1].attributes)
            self.attributes = Attributes(self.tokens, self.shape, counts)
            self.is_echo = [
                echoes(side, facts, self.tokens)
                for side, facts in zip(sides, self.tokens.facts, strict=True)
            ]
            self.worth: list[np.ndarray] = []

    def learn(self, beliefs: Beliefs, from_values: bool) -> None:
        """Aligns the schemas by the links so far."""
        self._beliefs = beliefs
        if self.has_edges:
            self.relations = RelationSchema.learned(self.arcs, beliefs)
            self._comparison = Comparison(self._surroundings[0], self._surroundings[1], beliefs)
        if self.has_values and from_values:
            self.attributes.learn(beliefs)
            worth = self.attributes.schema.worth()
            if not self.worth or not np.allclose(np.hstack(worth), np.hstack(self.worth), atol=0.1):
                self.worth, self.texts = worth, Texts(self.tokens, self.shape, worth)
            self.texts.translate(beliefs)

    def candidates(self, asking: Found, offered: Found, from_values: bool) -> list[Found]:
        found = [self.same_iris.ends]
        if self.has_edges:
            found += self._comparison.candidates(asking, offered)
        if from_values:
            sought = offered[0] & ~self.is_echo[0], offered[1] & ~self.is_echo[1]
            asking = asking[0] & sought[0], asking[1] & sought[1]
            found += self.texts.candidates(asking, sought) if self.has_values else []
            for vectors in self.vectors.values():
                for sources, targets in vectors.candidates:
                    is_asked = asking[0][sources] | asking[1][targets]
                    is_asked &= sought[0][sources] & sought[1][targets]
                    found.append((sources[is_asked], targets[is_asked]))
        return found

    def features(self, pairs: Pairs) -> Features:
        beliefs = self._beliefs
        features: Features = {"has edges": self.has_edges, "has values": self.has_values}
        if self.has_edges:
            features |= relation_features(pairs, self.arcs, beliefs, self.relations)
            features |= self._comparison.features(pairs)
        if self.has_values:
            features |= self.texts.features(pairs) | self.attributes.features(pairs, beliefs)
        for name, vectors in self.vectors.items():
            features |= vectors.features(pairs, name)
        if len(self.same_iris):
            believed = entries(beliefs.matrix, *self.same_iris.ends).mean()
            is_same = entries(self.same_iris.matrix(), *pairs.ends)
            features |= {"same IRI": is_same, "same IRIs believed": is_same * believed}
        holders = [side.is_holder[ends] for side, ends in zip(self.sides, pairs.ends, strict=True)]
        features["one is a holder"] = holders[0] != holders[1]
        return features | _in_context(features, pairs, beliefs)


def _in_context(features: Features, pairs: Pairs, beliefs: Beliefs) -> Features:
    """A likeness means little until it is set against its rivals' and the other links'."""
    context: Features = {}
    links = np.flatnonzero(entries(beliefs.matrix, *pairs.ends) > 0.5)
    links = links[:: len(links) // _LINKS_READ + 1]
    for name, likeness in features.items():
        if name not in _CONTESTED and name not in _GRADED:
            continue
        assert isinstance(likeness, np.ndarray)
        is_known = np.broadcast_to(features.get(f"has {name}", np.float32(1)), len(pairs))
        leads = [(likeness - best_rivals(ends, likeness, 0.0)) * is_known for ends in pairs.ends]
        for side, lead in zip(("source", "target"), leads, strict=True):
            context[f"{name}, lead at the {side}"] = np.arcsinh(8 * lead)
        if name in _GRADED and len(usual := likeness[links[is_known[links] > 0]]):
            levels = np.bincount(_level(usual), minlength=101).cumsum()
            grades = np.log((levels + 1) / (len(usual) + 1)).astype(np.float32)
            context[f"{name}, among links"] = grades[_level(likeness)] * is_known
        if name == "letters":
            is_clear = np.minimum(*leads) > _CLEAR_LEAD
            context["clear leads"] = is_clear.sum() / max(1, min(map(_distinct, pairs.ends)))
            context["letters of links"] = float(likeness[links].sum() / (len(links) + 1))
    for name, matched in zip(("sources", "targets"), beliefs.matched, strict=True):
        context[f"{name} matched"] = float(matched.mean())
    return context


def _level(likeness: np.ndarray) -> np.ndarray:
    return (100 * likeness + 0.5).clip(0, 100).astype(np.intp)


def _distinct(entities: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(entities)))
