"""Entity names: label values, or readable IRIs in a graph without labels."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dist_ea.graph import BLANK_PREFIX, TEXT, Triples, triple_table

NAME_FROM_IRI = "urn:dist-ea:name"
_LABEL = r"(?i)(^|[/#:])((pref)?_?label|name|title)$"
_ANY_NAME = r"(?i)(label|name|title|nick|alias|pseudonym)s?$"
_CODE = r"^[A-Za-z]{1,2}\d{3,}$|[0-9A-Fa-f]{8}-[0-9A-Fa-f]{4}-|[0-9A-Fa-f]{16}"
_COMMON_NAMESPACE_SHARE = 0.01


def is_name(attributes: pa.Array, further_names: Sequence[str]) -> np.ndarray:
    """Which attributes give a name of any kind, nicknames included."""
    return _matches(attributes, _ANY_NAME, further_names)


def with_names(triples: Triples, further_names: Sequence[str]) -> Triples:
    """Names the unlabelled entities after their IRIs, unless most entities have a label."""
    entities = triples.entities()
    entities = entities.filter(pc.invert(pc.starts_with(entities, BLANK_PREFIX)))
    labels = triples.facts.filter(_matches(triples.facts["predicate"], _LABEL, further_names))
    has_label = np.asarray(pc.is_in(entities, value_set=pc.unique(labels["subject"])))
    if has_label.sum() >= len(entities) / 2:
        return triples
    names = readable_names(entities)
    named = triple_table(entities, pa.repeat(NAME_FROM_IRI, len(entities)), names)
    named = named.filter(~has_label & np.asarray(names.is_valid()))
    return replace(triples, facts=pa.concat_tables([triples.facts, named]))


def readable_names(iris: pa.Array) -> pa.Array:
    """The words in each IRI, or null for an opaque id.

    `Apollo_11` and `Person_11` look alike, so the namespace decides: where most of its local
    names hold a digit, all are ids.
    """
    namespaces = _namespaces(iris)
    local = _after(iris, namespaces)
    words = _words(local)
    namespace = np.asarray(namespaces.dictionary_encode().indices)
    has_digit = np.asarray(pc.match_substring_regex(words, r"\d"))
    is_numbered = np.bincount(namespace, weights=has_digit) > np.bincount(namespace) / 2
    is_opaque = is_numbered[namespace] | np.asarray(pc.match_substring_regex(local, _CODE))
    return pc.if_else(is_opaque, None, words)


def _matches(attributes: pa.Array, pattern: str, listed: Sequence[str]) -> np.ndarray:
    is_listed = pc.is_in(attributes, value_set=pa.array(listed, TEXT))
    return np.asarray(pc.or_(pc.match_substring_regex(attributes, pattern), is_listed), dtype=bool)


def _namespaces(iris: pa.Array) -> pa.Array:
    """Up to the last separator; but a rare one yields to a common prefix, for names like AC/DC."""
    own = pc.replace_substring_regex(iris, r"[^/#]*[/#]?$", "")
    is_urn = pc.and_(pc.starts_with(iris, "urn:"), pc.equal(own, ""))
    own = pc.if_else(is_urn, pc.replace_substring_regex(iris, r"[^:]*$", ""), own)
    counts = pc.value_counts(own)
    is_common = np.asarray(counts.field("counts")) >= max(2, _COMMON_NAMESPACE_SHARE * len(iris))
    common = counts.field("values").filter(is_common)
    is_rare = pc.invert(pc.is_in(own, value_set=common))
    namespaces = own
    for prefix in sorted(common.to_pylist(), key=len):
        adopts = pc.and_(is_rare, pc.starts_with(iris, prefix))
        namespaces = pc.if_else(adopts, pa.scalar(prefix, TEXT), namespaces)
    return namespaces


def _after(iris: pa.Array, prefixes: pa.Array) -> pa.Array:
    lengths = pc.utf8_length(prefixes)
    local = iris
    for length in pc.unique(lengths).to_pylist():
        has_length = pc.equal(lengths, length)
        rest = pc.utf8_slice_codeunits(iris.filter(has_length), length)
        local = pc.replace_with_mask(local, has_length, rest)
    return pc.utf8_rtrim(local, "/#")


def _words(local_names: pa.Array) -> pa.Array:
    is_encoded = pc.match_substring(local_names, "%")
    decoded = pa.array(map(unquote, local_names.filter(is_encoded).to_pylist()), TEXT)
    return pc.replace_substring(pc.replace_with_mask(local_names, is_encoded, decoded), "_", " ")
