"""Entities as vectors over what lies one and two steps away, compared through the links so far."""

import numpy as np
from scipy import sparse

from dist_ea.matching.lexicon import lexicon
from dist_ea.matching.pairs import Beliefs, Features, Found, Pairs, masses, nearest
from dist_ea.matching.relations import Arcs
from dist_ea.matching.side import Side
from dist_ea.matching.sparse import (
    matrix_of,
    norms,
    overlaps,
    scaled,
    strongest,
    top_products,
    unit_rows,
)
from dist_ea.matching.vectors import cosines, unit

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
        far = top_products(self.near, steps, _FAR + 1, _WALK_BUDGET)
        others = far.row != far.col
        self.far = matrix_of(far.row[others], far.col[others], far.data[others], far.shape)
        attributes = matrix_of(
            side.facts[:, 0], side.facts[:, 1], 1, (len(side), len(side.attributes))
        )
        counts = sparse.hstack([arcs.profiles(), attributes], format="csr")
        holders = np.bincount(counts.indices, minlength=counts.shape[1])
        counts.data = np.log1p(counts.data)
        profiles = scaled(counts, columns=np.log(2 + len(side) / (holders + 1)))
        self.profiles = strongest(profiles, _PREDICATES)

    def open_profiles(self, matched: np.ndarray) -> sparse.csr_array:
        """What kinds of neighbour have no partner: all that is known of them."""
        kinds = top_products(
            scaled(self.near, columns=1.02 - matched),
            unit_rows(self.profiles),
            _KINDS,
            _WALK_BUDGET,
        )
        return kinds.tocsr()

    def regions(self, codes: np.ndarray) -> np.ndarray:
        """The matched entities' random codes, spread over several steps."""
        for _ in range(_REGION_STEPS):
            codes = unit(self.near @ codes)
        return unit(codes - codes.mean(axis=0))


class Comparison:
    """The two sides' surroundings in the targets' terms, counting matched entities alone."""

    def __init__(self, source: Surroundings, target: Surroundings, beliefs: Beliefs) -> None:
        def mapped(vectors: sparse.csr_array, side: int) -> sparse.csr_array:
            lengths = norms(scaled(vectors, columns=np.sqrt(beliefs.matched[side])))
            vectors = scaled(vectors, rows=1 / (lengths + 0.05))
            return vectors if side else vectors @ beliefs.matrix

        self._beliefs = beliefs
        self._near = mapped(source.near, 0), mapped(target.near, 1)
        self._far = mapped(source.far, 0), mapped(target.far, 1)
        predicates = lexicon(source.profiles, target.profiles, beliefs).power(2)
        self._profiles = unit_rows(source.profiles @ predicates), unit_rows(target.profiles)
        self._open_profiles = (
            unit_rows(source.open_profiles(beliefs.matched[0]) @ predicates),
            unit_rows(target.open_profiles(beliefs.matched[1])),
        )
        shape = beliefs.firm_matrix.shape
        codes = np.random.default_rng(0).standard_normal((shape[1], _REGION_WIDTH), np.float32)
        self._regions = (
            source.regions(beliefs.firm_matrix @ codes),
            target.regions(masses(beliefs.firm_matrix)[1][:, None] * codes),
        )

    def candidates(self, asking: Found) -> list[Found]:
        """Among the entities still open, a hub's neighbours are few enough to search."""
        is_open = self._beliefs.is_open
        everyone = np.ones_like(is_open[0]), np.ones_like(is_open[1])
        wide = self._near[0] + 0.5 * self._far[0], self._near[1] + 0.5 * self._far[1]
        return [
            *nearest(self._near, asking, everyone, _FROM_NEAR, _SEARCH_BUDGET),
            *nearest(wide, is_open, is_open, _FROM_OPEN, _SEARCH_BUDGET),
        ]

    def features(self, pairs: Pairs) -> Features:
        compared = {
            "near": self._near,
            "far": self._far,
            "near to far": (self._near[0], self._far[1]),
            "far to near": (self._far[0], self._near[1]),
        }
        profile, of_source, of_target = overlaps(*self._profiles, *pairs.ends)
        return {
            **{
                name: np.sqrt(overlaps(*vectors, *pairs.ends)[0])
                for name, vectors in compared.items()
            },
            "region": cosines(self._regions, *pairs.ends),
            "open neighbours' profile": overlaps(*self._open_profiles, *pairs.ends)[0],
            "profile": profile,
            "source profile shared": of_source,
            "target profile shared": of_target,
        }
