"""Tab-separated triples: subject, predicate, object."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dist_ea.formats.literals import is_literal, literal_text
from dist_ea.formats.text import ABSOLUTE_IRI, Lines, bare_ids, id_shapes
from dist_ea.graph import Triples, triple_table

_HEADER = (
    r"(?i)^\W*(s|h|subj|subject|head|source|entity|node1)(_id)?\W*\t"
    r"\W*(p|r|pred|predicate|rel|relation|property|attribute|label|type)(_id)?\W*\t"
    r"\W*(o|t|obj|object|tail|target|value|node2)(_id)?\W*$"
)


def read_edges(path: Path) -> pa.Table:
    columns = _lines(path).fields("head", "relation", "tail")
    return triple_table(*map(bare_ids, columns))


def read_facts(path: Path) -> pa.Table:
    entities, attributes, values = _lines(path).fields(
        "entity", "attribute", "value", last_may_be_text=True
    )
    return triple_table(bare_ids(entities), bare_ids(attributes), _value_text(values))


def read(path: Path) -> Triples:
    """A file in which edges and facts are mixed."""
    lines = _lines(path)
    subjects, predicates, objects = lines.fields(
        "subject", "predicate", "object", last_may_be_text=True
    )
    lines.require(
        pc.or_(is_literal(objects), pc.invert(pc.match_substring(objects, "\t"))),
        "more than 3 tab-separated fields (put quotes around a value that holds a tab)",
    )
    subjects, predicates = bare_ids(subjects), bare_ids(predicates)
    is_edge = _is_edge(subjects, predicates, objects)
    return Triples(
        edges=triple_table(subjects, predicates, bare_ids(objects)).filter(is_edge),
        facts=triple_table(subjects, predicates, _value_text(objects)).filter(~is_edge),
    )


def _lines(path: Path) -> Lines:
    lines = Lines.read(path)
    return lines.after(pc.match_substring_regex(lines.text[:1], _HEADER).true_count)


def _value_text(values: pa.Array) -> pa.Array:
    has_quotes = is_literal(values)
    return pc.replace_with_mask(values, has_quotes, literal_text(values.filter(has_quotes)))


def _is_edge(subjects: pa.Array, predicates: pa.Array, objects: pa.Array) -> np.ndarray:
    """A predicate is a relation if most of its objects look like this file's entities."""
    distinct = objects.dictionary_encode()
    terms, ids = distinct.dictionary, bare_ids(distinct.dictionary)
    subject_ids = pc.unique(subjects)
    shapes = pc.value_counts(id_shapes(subject_ids))
    is_series = np.asarray(shapes.field("counts")) >= max(2, len(subject_ids) / 20)
    looks_like_entity = (
        np.asarray(pc.is_in(ids, value_set=subject_ids))
        | np.asarray(pc.is_in(id_shapes(ids), value_set=shapes.field("values").filter(is_series)))
        | np.asarray(pc.match_substring_regex(ids, ABSOLUTE_IRI))
        | np.asarray(pc.match_substring_regex(terms, r"^(<\S+>|_:\S+)$"))
    )
    # A spreadsheet also quotes ids, and then the same id is the subject of another line.
    is_value = np.asarray(pc.and_not(is_literal(terms), pc.is_in(ids, value_set=subject_ids)))
    is_value = is_value | np.asarray(pc.equal(terms, ""))
    term, predicate = (
        np.asarray(distinct.indices),
        np.asarray(predicates.dictionary_encode().indices),
    )
    votes = np.where(looks_like_entity & ~is_value, 1, -1)[term]
    return (np.bincount(predicate, weights=votes) >= 0)[predicate] & ~is_value[term]
