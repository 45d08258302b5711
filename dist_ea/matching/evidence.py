"""All that two graphs offer for and against a pair. Any kind of evidence may be missing."""

import numpy as np
import pyarrow as pa

from dist_ea.matching.attributes import Attributes
from dist_ea.matching.context import coverage, grades, leads
from dist_ea.matching.iri_trust import trusted
from dist_ea.matching.pairs import Beliefs, Features, Found, Pairs
from dist_ea.matching.records import records
from dist_ea.matching.relations import Arcs, RelationSchema, relation_features
from dist_ea.matching.side import Side
from dist_ea.matching.sparse import entries
from dist_ea.matching.surroundings import Comparison, Surroundings
from dist_ea.matching.texts import Texts, echoes
from dist_ea.matching.tokens import Tokens
from dist_ea.matching.vectors import Vectors

_SHARE_LINKED_TO_TRUST = 0.25
_NO_LONGER_TINY = 100


class Evidence:
    def __init__(
        self, sides: tuple[Side, Side], same_iris: Pairs, iris: pa.Array, seeds: Pairs
    ) -> None:
        """`iris` are those of the `same_iris`."""
        self.sides = sides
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
            self.attributes = Attributes(self.tokens, sides)
            self.is_echo = [
                echoes(side, facts, self.tokens)
                for side, facts in zip(sides, self.tokens.facts, strict=True)
            ]
            self.worth = [np.ones(len(side.attributes), dtype=np.float32) for side in sides]
            self.texts = Texts(self.tokens, self.shape, self.worth)
        texts = self.texts if self.has_values else None
        self.same_iris = trusted(same_iris, iris, seeds, texts) if len(same_iris) else same_iris

    def learn(self, beliefs: Beliefs, from_values: bool) -> None:
        """Aligns the schemas by the links so far."""
        self._beliefs = beliefs
        if self.has_edges:
            self.relations = RelationSchema.learned(self.arcs, beliefs)
            self._comparison = Comparison(self._surroundings[0], self._surroundings[1], beliefs)
        if self.has_values and from_values:
            self.attributes.learn(beliefs)
            # A few wrong links must not silence the attributes that speak against them.
            trust = min(1, beliefs.matrix.sum() / (_SHARE_LINKED_TO_TRUST * min(self.shape)))
            worth = [1 + trust * (learned - 1) for learned in self.attributes.schema.worth()]
            if not np.allclose(np.hstack(worth), np.hstack(self.worth), atol=0.1):
                self.worth, self.texts = worth, Texts(self.tokens, self.shape, worth)
            self.texts.translate(beliefs)
            self.texts.views["records"] = records(self.tokens, self.attributes.schema, self.shape)

    def candidates(self, asking: Found, from_values: bool) -> list[Found]:
        """What values found stays on offer: without its rivals, a weak pair would look strong."""
        if from_values:
            sought = ~self.is_echo[0], ~self.is_echo[1]
            seeking = asking[0] & sought[0], asking[1] & sought[1]
            found = self.texts.candidates(seeking, sought) if self.has_values else []
            found += [pairs for vectors in self.vectors.values() for pairs in vectors.candidates]
            alike = Pairs.of([self.same_iris.ends, *found], self.shape)
            self._alike = alike.where(sought[0][alike.sources] & sought[1][alike.targets])
        is_asked = asking[0][self._alike.sources] | asking[1][self._alike.targets]
        nearby = self._comparison.candidates(asking) if self.has_edges else []
        return [self.same_iris.ends, self._alike.where(is_asked).ends, *nearby]

    def features(self, pairs: Pairs) -> Features:
        beliefs = self._beliefs
        features: Features = {"has edges": self.has_edges, "has values": self.has_values}
        features["size"] = float(np.log(min(*self.shape, _NO_LONGER_TINY)))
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
        features |= leads(features, pairs) | grades(features, pairs, beliefs)
        return features | coverage(self._richness(), pairs, beliefs)

    def _richness(self) -> list[np.ndarray]:
        """How much each side knows of each entity."""
        known = [np.zeros(size) for size in self.shape]
        for side in (0, 1):
            known[side] += self.arcs[side].degrees if self.has_edges else 0
            known[side] += self.texts.information[side] / 4 if self.has_values else 0
        return known
