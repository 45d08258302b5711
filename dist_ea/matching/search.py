"""Rounds of proposing, scoring and passing beliefs on, until little changes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dist_ea.matching.attributes import CONTRADICTED
from dist_ea.matching.evidence import Evidence
from dist_ea.matching.pairs import Beliefs, Features, Pairs
from dist_ea.matching.scorer import Scorer
from dist_ea.matching.sparse import best_rivals, entries

MOST_ROUNDS = 30
_FEWEST_ROUNDS = 2
_ROUNDS_THAT_SEARCH_VALUES = (0, 1, 3, 6, 10, 15, 21)
_CARRIED = 0.002
_CALM, _ROUGHLY_CALM, _STALLED = 0.01, 0.04, 0.005
_CHANCE_OF_LEFTOVERS = 0.1
_TELLING = {
    "best rare value": 0.6,
    "records": 0.1,
    "shared neighbours": 0.2,
    "same IRI": 1,
    "encoder": 0.5,
}
_LEAST_UNSEEDED, _USUALLY_UNSEEDED = 0.1, 0.75
_MEMORY = 0.25
_NEVER_CERTAIN = 0.99999


@dataclass(frozen=True)
class Round:
    pairs: Pairs
    features: Features
    probabilities: np.ndarray


class Search:
    """Only the seeds are certain: every other belief is weighed anew in each round."""

    def __init__(self, evidence: Evidence, scorer: Scorer, refused: Pairs, many: bool) -> None:
        self.evidence, self.scorer = evidence, scorer
        self._refused, self._many = refused.matrix(), many
        self.scored: list[tuple[Pairs, np.ndarray]] = []
        self._carried = refused.where(np.zeros(len(refused), dtype=bool))
        self._guesses = Beliefs(self._carried, np.zeros(0, np.float32), np.zeros(0, np.float32))

    def rounds(self, seeds: Pairs, is_last: bool) -> Iterator[Round]:
        """A further call goes on from the beliefs that the last one reached."""
        self._seeds = seeds
        self._free = seeds.where(np.full(len(seeds), not self._many)).untouched()
        self.beliefs = self._with_seeds(self._guesses)
        totals = []
        for number in range(MOST_ROUNDS):
            before = self.beliefs.matrix
            yield self._round(from_values=number in _ROUNDS_THAT_SEARCH_VALUES)
            totals.append(self.beliefs.matrix.sum())
            scale = totals[-1] - len(seeds) + 0.01 * min(seeds.shape) + 1
            is_calm = abs(self.beliefs.matrix - before).sum() < scale * (
                _CALM if is_last else _ROUGHLY_CALM
            )
            # A few pairs may swing for ever.
            has_stalled = number >= 5 and abs(totals[-1] - totals[-3]) < _STALLED * scale
            if number + 1 >= _FEWEST_ROUNDS and (is_calm or has_stalled):
                return

    def verdicts(self) -> tuple[Pairs, np.ndarray]:
        """The last round's pairs, and behind them those that earlier rounds gave up."""
        seeds, (last, probabilities) = self._seeds, self.scored[-1]
        parts = [
            (seeds, np.ones(len(seeds), dtype=np.float32)),
            (last, np.minimum(probabilities, _NEVER_CERTAIN)),
            *((pairs, np.minimum(values, _CARRIED)) for pairs, values in self.scored[-2::-1]),
        ]
        keys = np.concatenate([pairs.keys for pairs, _ in parts])
        keys, first = np.unique(keys, return_index=True)
        pairs = Pairs.of_keys(keys, seeds.shape)
        keep = self._is_free(pairs) | (first < len(seeds))
        return pairs.where(keep), np.concatenate([values for _, values in parts])[first[keep]]

    def _round(self, from_values: bool) -> Round:
        evidence, seeds = self.evidence, self._seeds
        evidence.learn(self.beliefs, from_values)
        # Whoever has a clear partner stops looking, but can still lose it to one who looks.
        asking = self._free if self._many and from_values else self.beliefs.is_open
        # The seeds are scored too: they are the rivals that show a weak pair for what it is.
        proposed = [seeds.ends, self._carried.ends, *evidence.candidates(asking, from_values)]
        pairs = Pairs.of(proposed, evidence.shape)
        pairs = pairs.where(entries(self._refused, *pairs.ends) == 0)
        features = evidence.features(pairs)
        features |= {
            "duplicates expected": self._many,
            "seed": entries(seeds.matrix(), *pairs.ends),
        }
        is_leftover = _is_leftover(features.pop(CONTRADICTED, 0.0), features, len(pairs))
        probabilities = self.scorer.probabilities(pairs, features)
        probabilities[is_leftover] *= _CHANCE_OF_LEFTOVERS
        probabilities = _discounted(probabilities, len(seeds))
        self.scored.append((pairs, probabilities))
        self._carried = pairs.where(_worth_carrying(pairs, probabilities))
        believed = probabilities
        if len(self.scored) > 1:
            earlier = entries(self.beliefs.matrix, *pairs.ends)
            believed = (1 - _MEMORY) * probabilities + _MEMORY * earlier
        self._guesses = Beliefs(pairs, believed, _firmness(features, len(pairs)))
        self.beliefs = self._with_seeds(self._guesses)
        return Round(pairs, features, probabilities)

    def _is_free(self, pairs: Pairs) -> np.ndarray:
        return self._free[0][pairs.sources] & self._free[1][pairs.targets]

    def _with_seeds(self, guesses: Beliefs) -> Beliefs:
        seeds, pairs = self._seeds, guesses.pairs
        keep = self._is_free(pairs) & (entries(seeds.matrix(), *pairs.ends) == 0)
        keep &= guesses.probabilities >= _CARRIED
        ones = np.ones(len(seeds), dtype=np.float32)
        sources, targets, probabilities, firmness = (
            np.concatenate([guessed[keep], known])
            for guessed, known in (
                *zip(pairs.ends, seeds.ends, strict=True),
                (guesses.probabilities, ones),
                (guesses.firmness, ones),
            )
        )
        order = np.lexsort((targets, sources))
        joined = Pairs(sources[order], targets[order], seeds.shape)
        return Beliefs(joined, probabilities[order], firmness[order])


def _worth_carrying(pairs: Pairs, probabilities: np.ndarray) -> np.ndarray:
    """The likely pairs, and each entity's best two, since a lead is measured by a rival."""
    keep = probabilities >= _CARRIED
    for ends in pairs.ends:
        others = np.where(probabilities > best_rivals(ends, probabilities, 0.0), 0, probabilities)
        keep |= probabilities > best_rivals(ends, others, 0.0)
    return keep


def _is_leftover(contradicted: np.ndarray | float, features: Features, count: int) -> np.ndarray:
    """Pairs that differ where links always agree, and share nothing but common values.

    Where most entities have a partner, the scorer would pair them off for want of rivals.
    """
    is_leftover = np.full(count, contradicted, dtype=bool)
    for name, telling in _TELLING.items():
        is_leftover &= features.get(name, 0.0) < telling
    return is_leftover


def _discounted(probabilities: np.ndarray, seed_count: int) -> np.ndarray:
    """The more of the true links are seeds, the more it speaks against a pair that it is none."""
    unseeded = 1 - seed_count / max(1.0, float(probabilities.sum()))
    factor = min(1.0, max(_LEAST_UNSEEDED, unseeded) / _USUALLY_UNSEEDED)
    return factor * probabilities / (1 - (1 - factor) * probabilities)


def _firmness(features: Features, count: int) -> np.ndarray:
    """Grows with a pair's support beyond any one neighbour."""
    neighbours = np.maximum(np.expm1(features.get("shared neighbours", 0.0)) - 1, 0)
    support = neighbours + np.zeros(count)
    for name, weight in (("letters", 3), ("encoder", 2), ("same IRI", 5)):
        support += weight * np.maximum(features.get(name, 0.0), 0) ** 2
    return (1 - 0.95 * np.exp(-support)).astype(np.float32)
