"""Knowledge graphs as columns of text, and as arrays of numbers."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
BLANK_PREFIX = "_:"


def triple_table(subjects: pa.Array, predicates: pa.Array, objects: pa.Array) -> pa.Table:
    return pa.table(
        [column.cast(TEXT) for column in (subjects, predicates, objects)],
        names=["subject", "predicate", "object"],
    )


def _no_text() -> pa.Array:
    return pa.array([], TEXT)


def _no_triples() -> pa.Table:
    return triple_table(_no_text(), _no_text(), _no_text())


@dataclass(frozen=True)
class Triples:
    """What a reader found. An edge joins two entities; a fact gives an entity a value."""

    edges: pa.Table = field(default_factory=_no_triples)
    facts: pa.Table = field(default_factory=_no_triples)
    listed_entities: pa.Array = field(default_factory=_no_text)
    ids_may_be_names: bool = True  # not the keys of a table

    def entities(self) -> pa.Array:
        columns = (self.edges["subject"], self.edges["object"], self.facts["subject"])
        chunks = [chunk for column in columns for chunk in column.chunks]
        return pc.unique(pa.chunked_array([*chunks, self.listed_entities], TEXT))


@dataclass(frozen=True)
class Graph:
    """Each vocabulary is sorted and each triple stands once, so a file's row order is lost.

    Blank nodes come last among the entities.
    """

    entities: pa.Array
    relations: pa.Array
    attributes: pa.Array
    values: pa.Array
    edges: np.ndarray  # head, relation, tail
    facts: np.ndarray  # entity, attribute, value

    @classmethod
    def from_triples(cls, triples: Triples) -> "Graph":
        entities = triples.entities().sort()
        is_blank = pc.starts_with(entities, BLANK_PREFIX)
        entities = pa.concat_arrays(
            [entities.filter(pc.invert(is_blank)), entities.filter(is_blank)]
        )
        facts = triples.facts.set_column(2, "object", _tidy(triples.facts["object"]))
        facts = facts.filter(pc.not_equal(facts["object"], ""))
        relations = pc.unique(triples.edges["predicate"]).sort()
        attributes = pc.unique(facts["predicate"]).sort()
        values = pc.unique(facts["object"]).sort()
        return cls(
            entities,
            relations,
            attributes,
            values,
            edges=_numbered(triples.edges, entities, relations, entities),
            facts=_numbered(facts, entities, attributes, values),
        )

    @cached_property
    def linkable(self) -> int:
        """How many entities, from the first on, can be in a link: all but the blank nodes."""
        return len(self.entities) - pc.starts_with(self.entities, BLANK_PREFIX).true_count

    def edge_counts(self) -> np.ndarray:
        return np.bincount(self.edges[:, [0, 2]].ravel(), minlength=len(self.entities))

    def fact_counts(self) -> np.ndarray:
        return np.bincount(self.facts[:, 0], minlength=len(self.entities))

    def keeping_edges(self, keep: np.ndarray) -> "Graph":
        edges = self.edges[keep]
        relations, edges[:, 1] = np.unique(edges[:, 1], return_inverse=True)
        return replace(self, edges=edges, relations=self.relations.take(relations))

    def keeping_facts(self, keep: np.ndarray) -> "Graph":
        facts = self.facts[keep]
        attributes, facts[:, 1] = np.unique(facts[:, 1], return_inverse=True)
        values, facts[:, 2] = np.unique(facts[:, 2], return_inverse=True)
        return replace(
            self,
            facts=facts,
            attributes=self.attributes.take(attributes),
            values=self.values.take(values),
        )


@dataclass(frozen=True)
class Problem:
    """Two graphs and the links known between them, as rows of (source, target) numbers."""

    source: Graph
    target: Graph
    seeds: np.ndarray
    validation: np.ndarray
    non_matches: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), dtype=np.int64))

    @property
    def known_links(self) -> np.ndarray:
        return np.concatenate([self.seeds, self.validation])

    @property
    def has_edges(self) -> bool:
        """Edges on one side alone have nothing to be compared with."""
        return len(self.source.edges) > 0 and len(self.target.edges) > 0

    @cached_property
    def values(self) -> pa.Array:
        """Those of both graphs, each once."""
        return pc.unique(pa.concat_arrays([self.source.values, self.target.values]))

    def reversed(self) -> "Problem":
        links = (self.seeds, self.validation, self.non_matches)
        return Problem(self.target, self.source, *map(reversed_links, links))


def reversed_links(links: np.ndarray) -> np.ndarray:
    return distinct_rows(links[:, ::-1])


def positions(items: pa.Array, vocabulary: pa.Array) -> np.ndarray:
    """Where each item stands in the vocabulary, or -1."""
    return np.asarray(pc.index_in(items, value_set=vocabulary).fill_null(-1), dtype=np.int64)


def is_among(links: np.ndarray, others: np.ndarray) -> np.ndarray:
    keys = [rows[:, 0].astype(np.int64) << 32 | rows[:, 1] for rows in (links, others)]
    return np.isin(keys[0], keys[1])


def distinct_rows(rows: np.ndarray) -> np.ndarray:
    """Like `np.unique(rows, axis=0)`, several times faster."""
    rows = rows[np.lexsort(rows.T[::-1])]
    is_new = np.ones(len(rows), dtype=bool)
    is_new[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    return rows[is_new]


def _tidy(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(pc.utf8_normalize(values, "NFC"))


def _numbered(table: pa.Table, *vocabularies: pa.Array) -> np.ndarray:
    columns = [positions(*pair) for pair in zip(table.columns, vocabularies, strict=True)]
    return distinct_rows(np.stack(columns, axis=1).astype(np.int32))
