"""Evidence from edges: whether the partners of one entity's neighbours surround the other."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dist_ea.compiled import pure_kernel
from dist_ea.graph import distinct_rows
from dist_ea.matching.pair_features import Features, Lookup, Stored
from dist_ea.matching.pairs import Beliefs, Pairs, masses
from dist_ea.matching.products import overlaps, products
from dist_ea.matching.sharing import in_threads, shards_of
from dist_ea.matching.side import Side
from dist_ea.matching.sparse import Rows, entries, first_at_least, matrix_of, strongest
from dist_ea.matching.views import Ends

# Pseudo-counts, and what two relations that never met are assumed to agree on.
_SMOOTHING, _UNSEEN_AGREEMENT = 2.0, 0.05
_MOST_PARALLEL = 16
_SMALLEST_CROWD, _TELLING_RATIO = 20, 50


class Arcs:
    """Each edge from both ends, sorted by owner and neighbour. Odd relations are inverses."""

    def __init__(self, side: Side) -> None:
        forward = side.edges[:, [0, 2, 1]] * np.array([1, 1, 2], np.int32)
        backward = forward[:, [1, 0, 2]] + np.array([0, 0, 1], np.int32)
        arcs = distinct_rows(np.concatenate([forward, backward]))
        # A holder's value already counts for its owner.
        arcs = arcs[~side.is_holder[arcs[:, 1]]]
        # Each of a pair's parallel arcs meets each of the other's.
        later = (arcs[_MOST_PARALLEL:, :2] == arcs[:-_MOST_PARALLEL, :2]).all(axis=1)
        arcs = np.delete(arcs, np.flatnonzero(later) + _MOST_PARALLEL, axis=0)
        self.owners, self.neighbours, self.relations = np.ascontiguousarray(arcs.T, np.int32)
        self.size, self.relation_count = len(side), 2 * len(side.relations)
        self.offsets = np.searchsorted(self.owners, np.arange(self.size + 1))
        # Parallel edges share one neighbour's say.
        self.shares = 1 / _groups(self.owners, self.neighbours)[1]
        self.choices = _groups(self.owners, self.relations)[1]
        self.sibling_groups, self.siblings = _groups(self.neighbours, self.relations)
        # An arc that nearly everyone has, such as the one class of a graph, says nothing.
        crowd = np.count_nonzero(~side.is_holder) + _SMALLEST_CROWD
        self.say = np.clip(np.log(crowd / self.siblings) / np.log(_TELLING_RATIO), 0.05, 1)
        self.say = self.say.astype(np.float32)
        self.degrees = self.per_entity(self.shares)

    def per_entity(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, weights, self.size).astype(np.float32)

    def per_relation(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.relations, weights, self.relation_count).astype(np.float32)

    def profiles(self, weights: np.ndarray | float = 1) -> sparse.csr_array:
        return matrix_of(self.owners, self.relations, weights, (self.size, self.relation_count))

    def open_siblings(self, matched: np.ndarray) -> np.ndarray:
        """How many entities without a partner have this very arc, its owner included."""
        unmatched = 1 - matched[self.owners]
        everyone = np.bincount(self.sibling_groups, unmatched)[self.sibling_groups]
        return (1 + everyone - unmatched).astype(np.float32)


class Meetings(NamedTuple):
    """An arc of a pair's source and one of its target, whose far ends may be partners."""

    pairs: np.ndarray
    arcs: tuple[np.ndarray, np.ndarray]
    probabilities: np.ndarray

    @classmethod
    def of(cls, pairs: Pairs, arcs: tuple[Arcs, Arcs], likely: sparse.csr_array) -> "Meetings":
        partners = Rows.of(likely)
        left, right = ((side.offsets, side.neighbours) for side in arcs)
        found = _meetings(*pairs.ends, *left, *right, partners)
        pair, source_arc, target_arc, partner = np.ascontiguousarray(found.T)
        return cls(pair, (source_arc, target_arc), partners.weights[partner])


@dataclass(frozen=True)
class RelationSchema:
    together: sparse.csr_array  # how often two relations join the same two links
    totals: tuple[np.ndarray, ...]  # how often each joins two matched entities
    kept: tuple[np.ndarray, ...]  # the share of those that the other graph joins too

    @classmethod
    def learned(cls, arcs: tuple[Arcs, Arcs], beliefs: Beliefs) -> "RelationSchema":
        likely = beliefs.matrix.tocoo()
        pairs = Pairs(likely.row, likely.col, likely.shape)
        shape = (arcs[0].relation_count, arcs[1].relation_count)

        def counted(shard: slice) -> list[Any]:
            met = Meetings.of(pairs.where(shard), arcs, beliefs.matrix)
            weights = likely.data[shard][met.pairs] * met.probabilities
            relations = [side.relations[rows] for side, rows in zip(arcs, met.arcs, strict=True)]
            return [
                matrix_of(relations[0], relations[1], weights, shape),
                np.bincount(relations[0], weights * arcs[1].shares[met.arcs[1]], shape[0]),
                np.bincount(relations[1], weights * arcs[0].shares[met.arcs[0]], shape[1]),
            ]

        parts = zip(*in_threads(counted, shards_of(len(pairs))), strict=True)
        together, *joined = (sum(others, first) for first, *others in parts)
        totals, kept = [], []
        for own, matched, found in zip(arcs, beliefs.matched, joined, strict=True):
            total = own.per_relation(matched[own.owners] * matched[own.neighbours])
            usual = (found.sum() + 1) / (total.sum() + 2)
            totals.append(total)
            kept.append(np.minimum((found + _SMOOTHING * usual) / (total + _SMOOTHING), 0.98))
        return cls(together, (*totals,), (*kept,))

    def agreement(self) -> sparse.csr_array:
        """From 0 to 1, for each two relations."""
        both = self.together.tocoo()
        sizes = (self.totals[0][both.row] + _SMOOTHING) * (self.totals[1][both.col] + _SMOOTHING)
        return matrix_of(both.row, both.col, np.minimum(both.data / np.sqrt(sizes), 1), both.shape)


@dataclass(frozen=True)
class _Standing:
    """One side's arcs in the light of the links so far."""

    degree: np.ndarray  # for each entity
    matched: np.ndarray
    against: np.ndarray
    slots: sparse.csr_array
    surprise: np.ndarray  # for each relation
    still_open: np.ndarray  # for each arc
    edges_kept: float

    @classmethod
    def of(cls, arcs: Arcs, beliefs: Beliefs, schema: RelationSchema, side: int) -> "_Standing":
        weights, matched = arcs.shares * arcs.say, beliefs.matched[side][arcs.neighbours]
        surprise = -np.log1p(-schema.kept[side]).astype(np.float32)
        firmly = masses(beliefs.firm_matrix)[side][arcs.neighbours]
        tried = schema.totals[side] * arcs.per_relation(arcs.say**2)
        tried /= arcs.per_relation(np.ones_like(arcs.say)) + 1e-6
        return cls(
            arcs.per_entity(weights),
            arcs.per_entity(matched * weights),
            arcs.per_entity(firmly * surprise[arcs.relations] * weights),
            arcs.profiles(matched * np.sqrt(arcs.say) / arcs.choices**2),
            surprise,
            arcs.open_siblings(beliefs.matched[side]),
            float(((schema.kept[side] * tried).sum() + 1) / (tried.sum() + 2)),
        )


class Neighbourhoods:
    def __init__(self, arcs: tuple[Arcs, Arcs], beliefs: Beliefs, schema: RelationSchema) -> None:
        self._arcs, self._schema = arcs, schema
        self._likely, self._firm = beliefs.matrix, beliefs.firm_matrix
        self._mapping = strongest(schema.agreement(), 3)
        self._sides = list(
            in_threads(lambda side: _Standing.of(arcs[side], beliefs, schema, side), (0, 1))
        )

    def derived(self, pairs: Pairs) -> Features:
        features: Features = {}
        for name, own, ends in zip(("source", "target"), self._sides, pairs.ends, strict=True):
            features |= {
                f"{name} degree": Lookup(np.log1p(own.degree), ends),
                f"{name} neighbours matched": Lookup(own.matched / (own.degree + 0.1), ends),
                f"{name} edges kept": own.edges_kept,
            }
        return features

    def described(self, pairs: Pairs) -> Stored:
        arcs, schema, sides = self._arcs, self._schema, self._sides
        met = Meetings.of(pairs, arcs, self._likely)

        def summed(weights: np.ndarray) -> np.ndarray:
            return np.bincount(met.pairs, weights, len(pairs)).astype(np.float32)

        def of_arcs(columns: list[np.ndarray]) -> list[np.ndarray]:
            return [column[rows] for column, rows in zip(columns, met.arcs, strict=True)]

        def mean_of_arcs(columns: list[np.ndarray]) -> np.ndarray:
            return np.sqrt(np.multiply(*of_arcs(columns)))

        def any_of(chances: np.ndarray) -> np.ndarray:
            return np.log1p(summed(-np.log1p(-0.98 * chances) * np.sqrt(shares)))

        relations = of_arcs([side.relations for side in arcs])
        neighbours = of_arcs([side.neighbours for side in arcs])
        siblings = of_arcs([side.siblings for side in arcs])
        shares = np.multiply(*of_arcs([side.shares for side in arcs]))
        say = mean_of_arcs([side.say for side in arcs])
        soft, firm = met.probabilities * say, entries(self._firm, *neighbours) * say
        # What this very pair added to the counts is taken out again.
        own = entries(self._likely, *pairs.ends)[met.pairs] * met.probabilities
        together = np.maximum(entries(schema.together, *relations) - own, 0)
        agreements = [
            np.minimum(
                (together + _SMOOTHING * _UNSEEN_AGREEMENT)
                / (np.maximum(total[relation] - own, 0) + _SMOOTHING),
                1,
            )
            for total, relation in zip(schema.totals, relations, strict=True)
        ]
        agreement = np.sqrt(agreements[0] * agreements[1])
        telling = agreement / np.sqrt(siblings[0] * siblings[1])
        still_open = mean_of_arcs([side.still_open for side in sides])
        far_degrees = [np.maximum(arcs[side].degrees[neighbours[side]], 1) for side in (0, 1)]
        degrees = np.sqrt(far_degrees[0] * far_degrees[1])
        choices = mean_of_arcs([side.choices for side in arcs])
        strongest_arc = np.zeros(len(pairs), dtype=np.float32)
        np.maximum.at(strongest_arc, met.pairs, soft * telling)
        shared = summed(soft * shares)
        features = {
            "shared neighbours": np.log1p(shared),
            "shared firm neighbours": np.log1p(summed(firm * shares)),
            "shared rare neighbours": np.log1p(4 * summed(soft * shares / np.sqrt(degrees))),
            "agreeing arcs": np.log1p(summed(soft * agreement)),
            "agreeing single arcs": np.log1p(summed(firm * agreement / choices)),
            "telling arcs": any_of(soft * telling),
            "telling firm arcs": any_of(firm * telling),
            "telling open arcs": any_of(firm * agreement / still_open),
            "most telling arc": np.log(strongest_arc + 1e-3),
            "relations seen together": np.log1p(summed(soft * shares * together) / (shared + 0.1)),
        }
        for side, other, name in ((0, 1, "source"), (1, 0, "target")):
            standing, ends = sides[side], pairs.ends[side]
            by_chance = siblings[other] / np.float32(arcs[other].size)
            odds = summed(soft * np.log1p(agreements[side] / by_chance) * np.sqrt(shares))
            met_after_all = summed(firm * standing.surprise[relations[side]] * shares)
            against = np.maximum(standing.against[ends] - met_after_all, 0)
            matched = standing.matched[ends]
            features |= {
                f"{name} neighbours shared": shared / (matched + 0.1),
                f"{name} neighbours missed": np.log1p(np.maximum(matched - shared, 0)),
                f"{name} arc odds": np.log1p(odds / 4),
                f"{name} arcs against": np.log1p(against),
                f"{name} arc balance": np.arcsinh((odds - against) / 4),
            }
        features["degree gap"] = np.abs(
            np.log1p(sides[0].degree[pairs.sources]) - np.log1p(sides[1].degree[pairs.targets])
        )
        distinct = Ends(*pairs.ends)
        source, target = distinct.rows(sides[0].slots, sides[1].slots)
        comparable = overlaps(products(source, self._mapping), target, *distinct.places)[0]
        features["conflicts"] = np.arcsinh(comparable - summed(soft * agreement / choices**2))
        return features


def _groups(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group of equal rows, and that group's size."""
    keys = first.astype(np.int64) << 32 | second
    _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return groups.astype(np.int32), sizes.astype(np.float32)[groups]


@pure_kernel
def _meetings(
    sources: np.ndarray,
    targets: np.ndarray,
    source_offsets: np.ndarray,
    source_neighbours: np.ndarray,
    target_offsets: np.ndarray,
    target_neighbours: np.ndarray,
    partners: Rows,
) -> np.ndarray:
    """Walks the shorter list and searches the longer, so that a hub costs its rivals little."""
    found = []
    mapped = [(np.int64(0), 0, 0)]
    ends = np.zeros(0, np.int32)
    for pair in range(len(sources)):
        source, target = sources[pair], targets[pair]
        if pair == 0 or source != sources[pair - 1]:
            mapped.clear()
            for arc in range(source_offsets[source], source_offsets[source + 1]):
                neighbour = source_neighbours[arc]
                for partner in range(partners.offsets[neighbour], partners.offsets[neighbour + 1]):
                    mapped.append((np.int64(partners.columns[partner]), arc, partner))
            mapped.sort()
            ends = np.array([np.int32(end) for end, _, _ in mapped], np.int32)
        here, there, last = 0, target_offsets[target], target_offsets[target + 1]
        while here < len(ends) and there < last:
            if ends[here] < target_neighbours[there]:
                here = first_at_least(ends, here + 1, len(ends), target_neighbours[there])
            elif ends[here] > target_neighbours[there]:
                there = first_at_least(target_neighbours, there + 1, last, ends[here])
            else:
                arc = there
                while arc < last and target_neighbours[arc] == ends[here]:
                    found.append((pair, mapped[here][1], arc, mapped[here][2]))
                    arc += 1
                here += 1
    rows = np.empty((len(found), 4), np.int64)
    for row in range(len(found)):
        rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3] = found[row]
    return rows
