"""RDF's way to write a value: `"text"`, `"text"@fr` or `"1978"^^<datatype>`."""

import re
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json

from dist_ea.columns import as_bytes, coded, flagged, recoded
from dist_ea.formats.iris import joined
from dist_ea.formats.text import rewritten
from dist_ea.graph import TEXT, Triples

XSD = "http://www.w3.org/2001/XMLSchema#"
LANGUAGE_TAG = r"@[A-Za-z]+(?:-+[A-Za-z0-9]+)*"
_SUFFIX = rf'(?:{LANGUAGE_TAG}|\s*\^\^[^"]+)'
_ESCAPES = re.compile(r"""\\(?:u([0-9A-Fa-f]{4})|U([0-9A-Fa-f]{8})|([tbnrf"'\\]))""")
# Without surrogates, which may stand alone.
_AS_IN_JSON = r'^([^"\\\x00-\x1f]|\\[tbnrf"\\]|\\u(?i:[0-9a-ce-f][0-9a-f]|d[0-7])[0-9A-Fa-f]{2})*$'
_LONGEST_JSON_ROW = 2**30
_SHORT_ESCAPES = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f"}
# Which datatypes, which of their values, and how those are rewritten.
_SPELLINGS = (
    (
        rf"^\^\^{XSD}(decimal|double|float|(?i:\w*(integer|int|long|short|byte)))$",
        r"^(\+|-?(0\d|\.\d))[\d.]*([eE][-+]?\d+)?$|^-?\d+\.$",
        ((r"^\+|\.$", ""), (r"^(-?)0+(\d)", r"\1\2"), (r"^\.", "0."), (r"^-\.", "-0.")),
    ),
    (rf"^\^\^{XSD}boolean$", "^[01]$", (("0", "false"), ("1", "true"))),
)


def is_literal(terms: pa.Array) -> pa.Array:
    return pc.match_substring_regex(terms, rf'^".*"{_SUFFIX}?$')


def text_and_tags(literals: pa.Array) -> tuple[pa.Array, pa.DictionaryArray]:
    halves = pc.split_pattern(literals, '"', max_splits=1, reverse=True)
    text = pc.binary_replace_slice(pc.list_element(halves, 0), 0, 1, "")
    return unescaped(text), recoded(pc.list_element(halves, 1), _bare_tags)


def _bare_tags(suffixes: pa.Array) -> pa.Array:
    return unescaped(pc.replace_substring_regex(suffixes, r"^\s*\^\^<?(.*?)>?$", r"^^\1"))


def standardized(triples: Triples) -> Triples:
    """One spelling for a tag, and for a number or truth value that its datatype shows to be one.

    Without the datatype, `007` would be a code and `.5` no number.
    """
    tags, values = recoded(triples.all_tags(), _standard_tags), coded(triples.facts["object"])
    for datatypes, odd, rules in _SPELLINGS:
        is_typed = flagged(tags, partial(pc.match_substring_regex, pattern=datatypes))
        if not is_typed.any():
            continue
        is_odd = np.zeros_like(is_typed)
        is_odd[is_typed] = flagged(
            values.filter(is_typed), partial(pc.match_substring_regex, pattern=odd)
        )
        if is_odd.any():
            texts = values.filter(is_odd).dictionary_decode()
            for old, new in rules:
                texts = pc.replace_substring_regex(texts, old, new)
            order = np.where(is_odd, len(values) + np.cumsum(is_odd) - 1, np.arange(len(values)))
            values = coded(coded(pa.chunked_array([values, coded(texts)])).take(order))
    return replace(triples, facts=triples.facts.set_column(2, "object", values), tags=tags)


def _standard_tags(tags: pa.Array) -> pa.Array:
    tags = pc.replace_substring_regex(tags, r"^\^\^xsd:", f"^^{XSD}")
    tags = rewritten(tags, pc.starts_with(tags, "@"), pc.ascii_lower)
    return pc.if_else(pc.equal(tags, f"^^{XSD}string"), "", tags)


def unescaped(terms: pa.Array) -> pa.Array:
    """Arrow's JSON parser takes most terms, and Python sees the rest."""
    has_escape = pc.match_substring_regex(terms, r"\\")
    if not has_escape.true_count:
        return terms
    escaped = terms.filter(has_escape)
    is_json = pc.match_substring_regex(escaped, _AS_IN_JSON)
    escaped = rewritten(escaped, is_json, _parsed_as_json)
    escaped = rewritten(
        escaped, pc.invert(is_json), lambda rest: pa.array(map(_unescaped, rest.to_pylist()), TEXT)
    )
    return pc.replace_with_mask(terms, has_escape, escaped)


def _parsed_as_json(terms: pa.Array) -> pa.Array:
    if not len(terms):
        return terms
    rows = as_bytes(joined('{"text":"', terms, '"}\n'))
    table = json.read_json(
        pa.BufferReader(rows),
        json.ReadOptions(use_threads=False, block_size=_LONGEST_JSON_ROW),
        json.ParseOptions(pa.schema({"text": TEXT})),
    )
    return table["text"].combine_chunks()


def _unescaped(term: str) -> str:
    # Older dumps write a character beyond the basic plane as two escapes, which UTF-16 joins.
    halves = _ESCAPES.sub(_character, term).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "replace")


def _character(escape: re.Match[str]) -> str:
    if escape[3]:
        return _SHORT_ESCAPES.get(escape[3], escape[3])
    code = int(escape[1] or escape[2], 16)
    return chr(code) if code <= sys.maxunicode else escape[0]
