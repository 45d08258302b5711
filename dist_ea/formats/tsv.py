"""Tab-separated triples: subject, predicate, object."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dist_ea.errors import InputError
from dist_ea.formats.literals import is_literal, literal_text
from dist_ea.formats.text import ABSOLUTE_IRI, Lines, bare_ids, id_shapes, rewritten, unquoted
from dist_ea.graph import Triples, triple_table

HEADINGS = (
    "s|h|subj|subject|head|source|entity|node1",
    "p|r|pred|predicate|rel|relation|property|attribute|label|type",
    "o|t|obj|object|tail|target|value|node2",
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
    # A spreadsheet puts quotes around every cell, or around those with a comma or a quote.
    if pc.starts_with(subjects, '"').true_count > len(lines) / 2:
        objects = unquoted(objects)
    else:
        needs_quotes = pc.match_substring_regex(objects, r'^"[^"\\]*(,|"")([^"\\]|"")*"$')
        objects = rewritten(objects, needs_quotes, unquoted)
    return mixed(path, subjects, predicates, objects)


def mixed(path: Path, subjects: pa.Array, predicates: pa.Array, objects: pa.Array) -> Triples:
    """Tells the edges from the facts."""
    subjects, predicates = bare_ids(subjects), bare_ids(predicates)
    if len(pc.unique(predicates)) > 2 * len(pc.unique(objects)) and (
        pc.is_in(predicates, value_set=subjects).true_count > len(subjects) / 2
    ):
        raise InputError(
            f"{path}: the second column holds entities; add a header such as head, tail, relation"
        )
    is_edge = _is_edge(subjects, predicates, objects)
    return Triples(
        edges=triple_table(subjects, predicates, bare_ids(objects)).filter(is_edge),
        facts=triple_table(subjects, predicates, _value_text(objects)).filter(~is_edge),
    )


def _lines(path: Path) -> Lines:
    """Without a header, and in the usual order of columns if the header gives another."""
    lines = Lines.read(path).without_title("\t", HEADINGS)
    order = lines.heading_order("\t", HEADINGS)
    if order is None:
        return lines
    lines = lines.after(1)
    if order == sorted(order):
        return lines
    usual = "\t".join(f"\\{column + 1}" for column in order)
    return replace(
        lines, text=pc.replace_substring_regex(lines.text, "^(.*?)\t(.*?)\t(.*)$", usual)
    )


def _value_text(values: pa.Array) -> pa.Array:
    return rewritten(values, is_literal(values), literal_text)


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
    is_value = np.asarray(pc.or_(is_literal(terms), pc.equal(terms, "")))
    term, predicate = (
        np.asarray(distinct.indices),
        np.asarray(predicates.dictionary_encode().indices),
    )
    votes = np.where(looks_like_entity & ~is_value, 1, -1)[term]
    return (np.bincount(predicate, weights=votes) >= 0)[predicate] & ~is_value[term]
