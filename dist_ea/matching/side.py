"""A graph as the matcher sees it: without blank nodes, and numbered at random."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dist_ea.features.names import NAME_FROM_IRI
from dist_ea.graph import Graph, distinct_rows
from dist_ea.matching.sparse import places_in_groups

_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_HOLDER_SHARE = 0.9
_DEEPEST = 16
# Bounds the work on a graph that is mostly blank nodes.
_WIDEST = 128


@dataclass(frozen=True)
class Side:
    """What stood behind a blank node now belongs to its owner, under a path of predicates."""

    originals: np.ndarray  # each entity's number in the graph
    relations: list[str]
    attributes: list[str]
    values: pa.Array
    edges: np.ndarray
    facts: np.ndarray
    is_holder: np.ndarray

    @classmethod
    def of(cls, graph: Graph, random: np.random.Generator) -> "Side":
        """Lists are cut in the order of these numbers, which so must not follow the ids."""
        is_holder = _holders(graph)
        relations, edges, attributes, facts = _folded(graph, is_holder)
        originals = random.permutation(graph.linkable)
        numbers = np.argsort(originals)
        edges[:, [0, 2]], facts[:, 0] = numbers[edges[:, [0, 2]]], numbers[facts[:, 0]]
        edges, facts = distinct_rows(edges[edges[:, 0] != edges[:, 2]]), distinct_rows(facts)
        return cls(
            originals, relations, attributes, graph.values, edges, facts, is_holder[originals]
        )

    def __len__(self) -> int:
        return len(self.originals)

    def numbers(self, originals: np.ndarray) -> np.ndarray:
        return np.argsort(self.originals)[originals].astype(np.int32)


def _holders(graph: Graph) -> np.ndarray:
    """Nodes with one owner and one value, behind a relation that leads to little else."""
    count, names = len(graph.entities), graph.relations.to_pylist()
    heads, relations, tails = graph.edges.T
    is_type = np.array([name == _TYPE for name in names], dtype=bool)[relations]
    is_stated = np.asarray(graph.attributes, dtype=object) != NAME_FROM_IRI
    is_leaf = (
        (np.bincount(tails, minlength=count) == 1)
        & (np.bincount(heads[~is_type], minlength=count) == 0)
        & (np.bincount(graph.facts[is_stated[graph.facts[:, 1]], 0], minlength=count) == 1)
    )
    leads_to_leaves = np.bincount(relations, is_leaf[tails]) >= _HOLDER_SHARE * np.bincount(
        relations
    )
    is_holder = np.zeros(count, dtype=bool)
    is_holder[tails[is_leaf[tails] & leads_to_leaves[relations]]] = True
    return is_holder


def _folded(
    graph: Graph, is_holder: np.ndarray
) -> tuple[list[str], np.ndarray, list[str], np.ndarray]:
    """A holder lends its value but stays, since it may be a thing in its own right."""
    linkable, attributes = graph.linkable, graph.attributes.to_pylist()
    relations, edges = _with_roots_owned(graph)
    is_inner = is_holder | (np.arange(len(is_holder)) >= linkable)
    own_edges, inner_edges = edges[edges[:, 0] < linkable], edges[edges[:, 0] >= linkable]
    inner_edges, inner_facts = _some(inner_edges), _some(graph.facts[is_inner[graph.facts[:, 0]]])
    all_edges = [own_edges[own_edges[:, 2] < linkable]]
    all_facts = [graph.facts[graph.facts[:, 0] < linkable]]
    reached, visited = own_edges[is_inner[own_edges[:, 2]]], np.zeros(0, dtype=np.int64)
    for _ in range(_DEEPEST):
        if not len(reached):
            break
        visited = np.concatenate([visited, reached[:, 0] * len(is_inner) + reached[:, 2]])
        all_facts.append(_followed(reached, inner_facts, relations, attributes))
        reached = _some(distinct_rows(_followed(reached, inner_edges, relations, relations)))
        all_edges.append(reached[reached[:, 2] < linkable])
        is_new = ~np.isin(reached[:, 0] * len(is_inner) + reached[:, 2], visited)
        reached = reached[is_inner[reached[:, 2]] & is_new]
    return *_named(relations, all_edges), *_named(attributes, all_facts)


def _with_roots_owned(graph: Graph) -> tuple[list[str], np.ndarray]:
    """A blank node that nothing points to belongs to the entities that it points to."""
    names, edges = graph.relations.to_pylist(), graph.edges.astype(np.int64)
    is_root = (edges[:, 0] >= graph.linkable) & ~np.isin(edges[:, 0], edges[:, 2])
    is_root &= np.array([name != _TYPE for name in names], dtype=bool)[edges[:, 1]]
    inverse = edges[is_root, ::-1] + [0, len(names), 0]
    return names + [f"^{name}" for name in names], np.concatenate([edges, _some(inverse)])


def _some(triples: np.ndarray) -> np.ndarray:
    """A bounded number for each subject, sorted by subject."""
    triples = triples[np.argsort(triples[:, 0], kind="stable")]
    return triples[places_in_groups(triples[:, 0], np.zeros(len(triples))) < _WIDEST]


def _followed(
    reached: np.ndarray, triples: np.ndarray, relations: list[str], names: list[str]
) -> np.ndarray:
    """From (owner, path, node) and (node, predicate, x) to (owner, longer path, x).

    The longer paths are appended to `names`.
    """
    starts = np.searchsorted(triples[:, 0], reached[:, 2])
    sizes = np.searchsorted(triples[:, 0], reached[:, 2], side="right") - starts
    owners = np.repeat(reached, sizes, axis=0)
    found = triples[np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())]
    known = len(names)
    steps, paths = np.unique(owners[:, 1] * known + found[:, 1], return_inverse=True)
    for path, last in ((relations[step // known], names[step % known]) for step in steps):
        # So that all members of an RDF list get one path.
        names.append(path if path.endswith(f" {last}") else f"{path} {last}")
    return np.stack([owners[:, 0], known + paths, found[:, 2]], axis=1)


def _named(names: list[str], parts: list[np.ndarray]) -> tuple[list[str], np.ndarray]:
    """With one number for each name that is in use."""
    triples = np.concatenate(parts).astype(np.int32)
    used, places = np.unique(triples[:, 1], return_inverse=True)
    distinct, numbers = np.unique(np.array(names, dtype=object)[used], return_inverse=True)
    triples[:, 1] = numbers[places]
    return distinct.tolist(), triples
