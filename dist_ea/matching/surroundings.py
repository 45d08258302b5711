"""Entities as vectors over what lies one and two steps away, compared through the links so far."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from dist_ea.matching.candidates import Quest
from dist_ea.matching.lexicon import lexicon
from dist_ea.matching.pair_features import Stored, halved
from dist_ea.matching.pairs import Beliefs, Found, Pairs, masses
from dist_ea.matching.products import overlaps, products
from dist_ea.matching.relations import Arcs
from dist_ea.matching.sharing import in_threads, shards_of
from dist_ea.matching.side import Side
from dist_ea.matching.sparse import matrix_of, norms, scaled, stacked, strongest, unit_rows
from dist_ea.matching.vectors import cosines, unit
from dist_ea.matching.views import Computed, Ends

_NEAR, _FAR, _PREDICATES = 256, 64, 32
_KINDS, _REGION_WIDTH, _REGION_STEPS = 16, 64, 3
_WALK_BUDGET, _SEARCH_BUDGET = 1500, 2000
_FROM_NEAR, _FROM_OPEN = 5, 8


class Surroundings:
    def __init__(self, side: Side, arcs: Arcs) -> None:
        adjacent = matrix_of(arcs.owners, arcs.neighbours, arcs.shares, (len(side), len(side)))
        rarity = (1 + arcs.degrees) ** -0.25
        self.near = strongest(scaled(adjacent, columns=rarity), _NEAR)
        steps = scaled(adjacent, rows=np.maximum(arcs.degrees, 1) ** -0.5, columns=rarity)

        def two_steps(shard: slice) -> sparse.csr_array:
            far = products(self.near[shard], steps, _FAR + 1, _WALK_BUDGET).tocoo()
            others = far.row + shard.start != far.col
            return matrix_of(far.row[others], far.col[others], far.data[others], far.shape)

        self.far = stacked(two_steps, len(side))
        attributes = matrix_of(
            side.facts[:, 0], side.facts[:, 1], 1, (len(side), len(side.attributes))
        )
        counts = sparse.hstack([arcs.profiles(), attributes], format="csr")
        holders = np.bincount(counts.indices, minlength=counts.shape[1])
        counts.data = np.log1p(counts.data)
        profiles = scaled(counts, columns=np.log(2 + len(side) / (holders + 1)))
        self.profiles = unit_rows(strongest(profiles, _PREDICATES))

    def open_profiles(self, matched: np.ndarray) -> sparse.csr_array:
        """What kinds of neighbour have no partner: all that is known of them."""
        unmatched = 1.02 - matched

        def kinds(shard: slice) -> sparse.csr_array:
            near = scaled(self.near[shard], columns=unmatched)
            return products(near, self.profiles, _KINDS, _WALK_BUDGET, is_unit=True)

        return stacked(kinds, len(matched))

    def regions(self, partners: sparse.csr_array) -> np.ndarray:
        """Random codes of the entities' `partners`, spread over several steps."""
        shape, shards = (partners.shape[1], _REGION_WIDTH), shards_of(partners.shape[0])
        codes = partners @ np.random.default_rng(0).standard_normal(shape, np.float32)
        spread, regions = np.empty_like(codes), np.empty(codes.shape, np.float16)

        def step(shard: slice) -> np.ndarray:
            spread[shard] = unit(self.near[shard] @ codes)
            return spread[shard].sum(axis=0)

        for _ in range(_REGION_STEPS):
            mean = sum(in_threads(step, shards)) / len(codes)
            codes, spread = spread, codes
        for shard in shards:
            regions[shard] = halved(unit(codes[shard] - mean))
        return regions


@dataclass(frozen=True)
class _Reach:
    """One side's surroundings in the targets' terms, counting matched entities alone."""

    steps: tuple[sparse.csr_array, sparse.csr_array]
    scales: list[np.ndarray]
    partners: sparse.csr_array | None

    @classmethod
    def of(cls, own: Surroundings, beliefs: Beliefs, side: int) -> "_Reach":
        steps, counted = (own.near, own.far), np.sqrt(beliefs.matched[side])
        scales = [1 / (norms(vectors, counted) + 0.05) for vectors in steps]
        return cls(steps, scales, None if side else beliefs.matrix)

    def rows(self, shares: tuple[float, float], entities: np.ndarray) -> sparse.csr_array:
        """With these `shares` of what is near and what is far."""
        first, *others = (
            scaled(vectors[entities], rows=share * scales[entities])
            for vectors, scales, share in zip(self.steps, self.scales, shares, strict=True)
            if share
        )
        rows = sum(others, first)
        return rows if self.partners is None else products(rows, self.partners)


class Comparison:
    def __init__(self, source: Surroundings, target: Surroundings, beliefs: Beliefs) -> None:
        sides, firm, self._shape = (source, target), beliefs.firm_matrix, beliefs.pairs.shape
        own_codes = sparse.diags_array(masses(firm)[1], format="csr")
        self._regions = source.regions(firm), target.regions(own_codes)
        self._is_open, matched = beliefs.is_open, beliefs.matched
        self._reaches = list(in_threads(lambda side: _Reach.of(sides[side], beliefs, side), (0, 1)))
        self._predicates = lexicon(source.profiles, target.profiles, beliefs).power(2)
        self._profiles = source.profiles, target.profiles
        self._open_profiles = source.open_profiles(matched[0]), target.open_profiles(matched[1])

    def quests(self, asking: Found) -> list[Quest]:
        """Among the entities still open, a hub's neighbours are few enough to search."""
        everyone = np.ones_like(self._is_open[0]), np.ones_like(self._is_open[1])
        return [
            Quest(self._views(1, 0), asking, everyone, _FROM_NEAR, _SEARCH_BUDGET),
            Quest(self._views(1, 0.5), self._is_open, self._is_open, _FROM_OPEN, _SEARCH_BUDGET),
        ]

    def described(self, pairs: Pairs) -> Stored:
        ends = Ends(*pairs.ends)
        near, far = ends.rows(*self._views(1, 0)), ends.rows(*self._views(0, 1))
        compared = {
            "near": near,
            "far": far,
            "near to far": (near[0], far[1]),
            "far to near": (far[0], near[1]),
        }

        def alike(profiles: tuple[sparse.csr_array, sparse.csr_array]) -> np.ndarray:
            source, target = ends.rows(*profiles)
            return overlaps(products(source, self._predicates, is_unit=True), target, *ends.places)

        profile, of_source, of_target = alike(self._profiles)
        return {
            **{name: np.sqrt(overlaps(*rows, *ends.places)[0]) for name, rows in compared.items()},
            "region": cosines(self._regions, *pairs.ends),
            "open neighbours' profile": alike(self._open_profiles)[0],
            "profile": profile,
            "source profile shared": of_source,
            "target profile shared": of_target,
        }

    def _views(self, near: float, far: float) -> tuple[Computed, Computed]:
        source, target = (
            Computed(partial(reach.rows, (near, far)), (size, self._shape[1]))
            for reach, size in zip(self._reaches, self._shape, strict=True)
        )
        return source, target
