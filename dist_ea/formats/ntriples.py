"""N-Triples (https://www.w3.org/TR/n-triples/), read by Arrow's string kernels."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from dist_ea.errors import quoted
from dist_ea.formats.inputs import Input
from dist_ea.formats.literals import LANGUAGE_TAG, text_and_tags, unescaped
from dist_ea.formats.text import Lines, first_false
from dist_ea.graph import Triples, triple_table

_CODE_POINT = r"\\u[0-9A-Fa-f]{4}|\\U00(?:0[0-9A-Fa-f]|10)[0-9A-Fa-f]{4}"
# Wider than the standard, since published dumps hold IRIs with quotes, braces and the like.
_IRI = rf"<(?:[^\x00-\x20<>\\]|{_CODE_POINT})+>"
_DATATYPE = _IRI.replace("[^", '[^"', 1)
_BLANK = r'_:[^\x00-\x20<>"#]*[^\x00-\x20<>"#.]'
_STRING = rf""""(?:[^"\\]|\\[tbnrf"'\\]|{_CODE_POINT})*\""""
_SUBJECT = f"{_IRI}|{_BLANK}"
_OBJECT = rf"{_SUBJECT}|{_STRING}(?:{LANGUAGE_TAG}|\^\^{_DATATYPE})?"
_CANONICAL_LINE = rf"^(?:{_SUBJECT}) {_IRI} (?:{_OBJECT}) \.$"
_ANY_LINE = rf"^\s*({_SUBJECT})\s*({_IRI})\s*({_OBJECT})\s*\.\s*(?:#.*)?$"


def read(file: Input) -> Triples:
    return Triples.joined(file.read_lines().in_pieces(_triples))


def _triples(lines: Lines) -> Triples:
    lines = lines.where(pc.invert(pc.match_substring_regex(lines.text, r"^\s*#")))
    terms = pc.split_pattern(pc.utf8_rtrim(_canonical(lines), ". "), " ", max_splits=2)
    subjects, predicates, objects = (pc.list_element(terms, i) for i in range(3))
    subjects, predicates = _nodes(subjects, lines), _nodes(predicates, lines)
    is_fact = pc.starts_with(objects, '"')
    is_edge = pc.invert(is_fact)
    tails = _nodes(objects.filter(is_edge), lines.where(is_edge))
    values, tags = text_and_tags(objects.filter(is_fact))
    return Triples(
        edges=triple_table(subjects.filter(is_edge), predicates.filter(is_edge), tails),
        facts=triple_table(subjects.filter(is_fact), predicates.filter(is_fact), values),
        tags=tags,
    )


def _canonical(lines: Lines) -> pa.Array:
    """Single spaces between terms. Capturing is slow, so only other lines are rewritten."""
    is_other = pc.invert(pc.match_substring_regex(lines.text, _CANONICAL_LINE))
    if not is_other.true_count:
        return lines.text
    others = lines.where(is_other)
    if (row := first_false(pc.match_substring_regex(others.text, _ANY_LINE))) is not None:
        raise others.error(row, _fault(others.text[row].as_py()))
    rewritten = pc.replace_substring_regex(others.text, _ANY_LINE, r"\1 \2 \3 .")
    return pc.replace_with_mask(lines.text, is_other, rewritten)


def _fault(line: str) -> str:
    expected = {
        "a subject (<iri> or _:label)": _SUBJECT,
        "a predicate (<iri>)": _IRI,
        'an object (<iri>, _:label or "text")': _OBJECT,
        "a full stop": r"\.",
    }
    rest = line.strip()
    for what, pattern in expected.items():
        if not (term := re.match(pattern, rest)):
            return f"expected {what}, found {quoted(rest) if rest else 'the end of the line'}"
        rest = rest[term.end() :].lstrip()
    return f"expected one triple and plain spaces, found {quoted(line)}"


def _nodes(terms: pa.Array, lines: Lines) -> pa.Array:
    written = pc.ascii_trim(terms, "<>")
    if (ids := unescaped(written)) is not written:
        has_control = pc.match_substring_regex(ids, r"[\x00-\x1f]")
        lines.require(pc.invert(has_control), "an IRI holds a control character")
    return ids
