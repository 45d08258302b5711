"""The knobs of a generated pair."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dist_ea.errors import InputError
from dist_ea.generation.noise import Style

NAME_KINDS = ("person", "title", "place", "product", "term")
_TIDY = Style(seed=1, careful=0.5, typos=0.05, added_words=0.1, qualifiers=0.1)
_LOOSE = Style(
    seed=5, foreign_words=0.3, cognates=0.7, accents=0.05, untranslated=0.2, careful=0.15,
    typos=0.15, recased=0.1, punctuation=0.4, dropped_words=0.2, added_words=0.15, reordered=0.15,
    initials=0.1, abbreviations=0.05, qualifiers=0.1,
)  # fmt: skip


@dataclass(frozen=True)
class Recipe:
    """Numbers are shares unless they are counts. Pairs hold the source's, then the target's."""

    entities: int = 10_000  # the mean of the two sides
    random_seed: int = 0
    seed_share: float = 0.2

    # The world
    classes: int = 8
    name_kinds: tuple[str, ...] = NAME_KINDS  # the classes take them in turn, largest first
    relations: int = 40
    edges_per_entity: float = 4  # in a view, roughly
    hubs: float = 0.85  # the exponent of popularity: 0 is even
    locality: float = 0.6  # edges inside a community
    triangles: float = 0.15
    siblings: float = 0.2
    near_duplicates: float = 0.15
    leaves: float = 0.04
    attributes: int = 24
    values_per_entity: float = 4  # with the name, without aliases; 0 for edges only
    aliases_per_entity: float = 0.3
    vocabulary: float = 1  # a factor on its size
    borrowed_names: float = 0.2
    homonyms: float = 0.02
    namesakes: float = 0.15  # families of near-duplicates in which even the names are equal

    # Who is on which side
    matched_share: float = 0.7  # of the smaller side
    size_ratio: float = 1  # target to source
    popular_on_both: float = 0.7  # how much degree counts, beside chance
    topical_sides: float = 0.5  # how much the community counts, beside chance
    same_iris: float = 0
    typed: bool = False
    duplicates: float = 0

    # What the views lack or get wrong
    missing_edges: tuple[float, float] = (0.15, 0.25)
    missing_facts: tuple[float, float] = (0.15, 0.25)
    missing_names: tuple[float, float] = (0.01, 0.03)
    wrong_edges: float = 0.02
    wrong_facts: float = 0.03

    # How they put it: shares of each side's predicates
    renamed: float = 0.7
    reshaped: float = 0.15  # split, merged, inverted, left out, or turned from edges into names
    joined: tuple[float, float] = (0, 0)
    behind_blanks: tuple[float, float] = (0, 0)
    behind_holders: tuple[float, float] = (0, 0)
    respelled: float = 0.6  # dates, numbers, codes and categories

    # And of its values
    styles: tuple[Style, Style] = (_TIDY, _LOOSE)
    alias_as_name: float = 0.15
    drift: float = 0.05  # of prices, typically; measurements drift less

    def __post_init__(self) -> None:
        if self.entities < 1:
            raise InputError("a generated graph needs at least one entity")
        if self.random_seed < 0:
            raise InputError("the random seed cannot be negative")
        if not (0 <= self.matched_share <= 1 and 0 <= self.seed_share <= 1):
            raise InputError("the shares of matched entities and of seeds lie between 0 and 1")

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The entities of the source, of the target, and of both."""
        source = max(1, round(2 * self.entities / (1 + self.size_ratio)))
        target = max(1, 2 * self.entities - source)
        return source, target, round(self.matched_share * min(source, target))

    @classmethod
    def varied(cls, random_seed: int, entities: int) -> "Recipe":
        """Any kind of pair: a fifth edges only, a third without edges, the rest with both."""
        random = np.random.default_rng([random_seed, 1])
        uniform = random.uniform

        def spread(least: float, most: float) -> float:
            return least * (most / least) ** random.random()

        def maybe(chance: float, most: float, least: float = 0) -> float:
            return uniform(least, most) * (random.random() < chance)

        def lacking(most: float) -> tuple[float, float]:
            level = maybe(0.9, most * 1.4)
            return min(level * uniform(0.1, 1), most), min(level * uniform(0.1, 1), most)

        def either(chance: float, most: float) -> tuple[float, float]:
            return maybe(chance, most, 0.2), maybe(chance, most, 0.2)

        overlap, shape = random.random(2)
        matched = 0 if overlap < 0.08 else min(uniform(0.03, 1.15), 1)
        ratio = spread(0.1, 10) if random.random() < 0.45 else spread(0.7, 1.4)
        if overlap > 0.77:
            matched, ratio = 1 - maybe(0.4, 0.06), 1
        styles = Style.varied(random), Style.varied(random, may_be_foreign=False)
        if random.random() < 0.6:
            styles = styles[0], replace(styles[1], careful=uniform(0.8, 1), foreign_words=0)
        knobs: dict[str, Any] = {
            "classes": round(spread(1, 20)),
            "name_kinds": tuple(random.choice(NAME_KINDS, random.integers(1, 9)).tolist()),
            "relations": round(spread(5, 300)),
            "edges_per_entity": spread(1, 8),
            "hubs": uniform(0.4, 1.1),
            "locality": uniform(0.2, 0.9),
            "triangles": uniform(0, 0.4),
            "siblings": maybe(0.8, 0.45),
            "near_duplicates": maybe(0.85, 0.92) ** 2,
            "leaves": maybe(0.4, 0.3),
            "attributes": round(spread(4, 80)),
            "values_per_entity": 1 + maybe(0.8, 7),
            "aliases_per_entity": maybe(0.5, 1.7) ** 2,
            "vocabulary": spread(0.15, 4),
            "borrowed_names": maybe(0.8, 0.5),
            "homonyms": maybe(0.6, 0.08),
            "namesakes": maybe(0.6, 0.5),
            "matched_share": matched,
            "size_ratio": ratio,
            "popular_on_both": maybe(0.7, 2),
            "topical_sides": maybe(0.6, 2),
            "same_iris": maybe(0.15, 0.03),
            "typed": random.random() < 0.35,
            "duplicates": maybe(0.1, 0.06, 0.01),
            "missing_edges": lacking(0.6),
            "missing_facts": lacking(0.6),
            "missing_names": lacking(0.6 if random.random() < 0.15 else 0.03),
            "wrong_edges": maybe(0.7, 0.08),
            "wrong_facts": maybe(0.8, 0.1),
            "renamed": min(maybe(0.75, 2), 1),
            "reshaped": maybe(0.75, 0.4),
            "joined": either(0.12, 0.8),
            "behind_blanks": either(0.12, 0.9),
            "behind_holders": either(0.1, 0.5),
            "respelled": maybe(0.8, 1),
            "styles": styles if random.random() < 0.5 else styles[::-1],
            "alias_as_name": maybe(0.7, 0.4),
            "drift": maybe(0.8, 0.2),
        }
        if shape < 1 / 5:
            knobs |= {"values_per_entity": 0, "edges_per_entity": uniform(1.5, 8)}
        elif shape < 1 / 5 + 1 / 3:
            knobs |= {"edges_per_entity": 0, "typed": False, "same_iris": 0}
            knobs |= {"behind_blanks": (0, 0), "behind_holders": (0, 0)}
            knobs |= {"classes": 1 if random.random() < 0.8 else 3}
            knobs |= {"attributes": round(knobs["values_per_entity"] * uniform(1, 1.6))}
            if knobs["values_per_entity"] < 2:  # nothing else would tell namesakes apart
                knobs |= {"namesakes": 0, "homonyms": knobs["homonyms"] / 4}
        return cls(entities, random_seed, **knobs)
