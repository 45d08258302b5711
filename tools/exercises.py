"""Pairs of graphs with their answers, for the prior scorer to learn from."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dist_ea import formats
from dist_ea.features.names import readable_names
from dist_ea.formats import dataset
from dist_ea.generation import generate
from dist_ea.generation.noise import Style, retold
from dist_ea.generation.recipe import Recipe
from dist_ea.graph import TEXT, Graph, Problem, Triples, positions, triple_table


@dataclass(frozen=True)
class Exercise:
    problem: Problem
    gold: np.ndarray

    @classmethod
    def of(
        cls, sides: list[Triples], ends: list[pa.Array], random: np.random.Generator
    ) -> "Exercise":
        order = random.permutation(2)
        source, target = graphs = [Graph.from_triples(sides[side]) for side in order]
        numbers = [
            positions(ends[side], graph.entities) for side, graph in zip(order, graphs, strict=True)
        ]
        gold = np.stack(numbers, axis=1)
        gold = random.permutation(gold[(gold >= 0).all(axis=1)])
        has_values = len(source.facts) > 0 and len(target.facts) > 0
        share = random.choice(
            [10 ** random.uniform(-2.2, -1), random.uniform(0.1, 0.4)], p=[0.35, 0.65]
        )
        seeds = gold[
            : 0 if has_values and random.random() < 0.6 else max(10, int(share * len(gold)))
        ]
        for side in (0, 1):
            seeds = seeds[np.unique(seeds[:, side], return_index=True)[1]]
        return cls(Problem(source, target, seeds, seeds[:0]), gold)


def generated_exercise(random: np.random.Generator) -> Exercise:
    entities = int(10 ** random.uniform(2, 3.6))
    recipe = Recipe.varied(int(random.integers(10**6, 10**9)), entities)
    if random.random() < 0.12:
        recipe = _as_ontologies(recipe, random)
    elif random.random() < 0.4:
        recipe = replace(recipe, namesakes=0, homonyms=recipe.homonyms / 10)
    pair = generate(recipe)
    return Exercise.of([pair.source, pair.target], pair.gold.columns, random)


def _as_ontologies(recipe: Recipe, random: np.random.Generator) -> Recipe:
    """Terms of one class, with distinct names and synonyms, that two authors arranged apart."""
    return replace(
        recipe,
        classes=1,
        name_kinds=("term",),
        relations=int(random.integers(2, 5)),
        edges_per_entity=random.uniform(1, 2.5),
        wrong_edges=random.uniform(0.02, 0.5),
        typed=random.random() < 0.8,
        values_per_entity=random.uniform(1, 1.5),
        aliases_per_entity=random.uniform(0, 3),
        behind_holders=(0.5 * (random.random() < 0.6), 0.5 * (random.random() < 0.6)),
        vocabulary=random.uniform(0.05, 0.4),
        missing_names=(0, 0),
        leaves=0,
        namesakes=0,
        homonyms=0,
    )


class RealPair:
    """Real edges, thinned in many ways. Names are the source's, retold for the target."""

    def __init__(self, folder: Path) -> None:
        read = dataset.read(folder)
        links = formats.read_links(read.link_files[0])
        self._ends, self._edges = (
            [links.sources, links.targets],
            [read.source.edges, read.target.edges],
        )
        self._names = readable_names(links.sources).fill_null("")

    def exercise(self, random: np.random.Generator) -> Exercise:
        count = len(self._names)
        kind = random.choice(["edges", "both", "names"], p=[0.6, 0.3, 0.1])
        is_in_world = random.random(count) < (1 if kind == "edges" else random.uniform(0.4, 1))
        names = [self._names, retold(self._names, Style.varied(random), random)]
        most_lost = random.choice([0, 0.15, 0.4], p=[0.3, 0.4, 0.3])
        sides = []
        for ids, edges, texts in zip(self._ends, self._edges, names, strict=True):
            is_kept = is_in_world & (random.random(count) >= random.uniform(0, most_lost))
            kept = ids.filter(is_kept)
            is_inside = pc.and_(pc.is_in(edges["subject"], kept), pc.is_in(edges["object"], kept))
            edges = edges.filter(is_inside)
            edges = edges.filter(random.random(len(edges)) >= random.uniform(-0.2, 0.25))
            facts = triple_table(ids, pa.repeat(pa.scalar("name", TEXT), count), texts).filter(
                is_kept
            )
            sides.append(
                Triples(
                    edges[:0] if kind == "names" else edges, facts[:0] if kind == "edges" else facts
                )
            )
        return Exercise.of(sides, self._ends, random)
