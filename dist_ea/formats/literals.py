"""RDF's way to write a value: `"text"`, `"text"@fr` or `"1978"^^<datatype>`."""

import re
import sys

import pyarrow as pa
import pyarrow.compute as pc

from dist_ea.formats.text import inside, rewritten
from dist_ea.graph import TEXT

LANGUAGE_TAG = r"@[A-Za-z]+(?:-+[A-Za-z0-9]+)*"
_SUFFIX = rf'(?:{LANGUAGE_TAG}|\s*\^\^[^"]+)'
_ESCAPES = re.compile(r"""\\(?:u([0-9A-Fa-f]{4})|U([0-9A-Fa-f]{8})|([tbnrf"'\\]))""")
_SHORT_ESCAPES = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f"}


def is_literal(terms: pa.Array) -> pa.Array:
    return pc.match_substring_regex(terms, rf'^".*"{_SUFFIX}?$')


def literal_text(literals: pa.Array) -> pa.Array:
    bare = rewritten(
        literals,
        pc.invert(pc.ends_with(literals, '"')),
        lambda tagged: pc.replace_substring_regex(tagged, rf'"{_SUFFIX}$', '"'),
    )
    return unescaped(inside(bare))


def unescaped(terms: pa.Array) -> pa.Array:
    """Arrow has no kernel for this, so Python sees each distinct term that holds an escape."""
    has_escape = pc.match_substring(terms, "\\")
    if not has_escape.true_count:
        return terms
    escaped = terms.filter(has_escape).dictionary_encode()
    plain = pa.array([_unescaped(term) for term in escaped.dictionary.to_pylist()], TEXT)
    return pc.replace_with_mask(terms, has_escape, plain.take(escaped.indices))


def _unescaped(term: str) -> str:
    # Older dumps write a character beyond the basic plane as two escapes, which UTF-16 joins.
    halves = _ESCAPES.sub(_character, term).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "replace")


def _character(escape: re.Match[str]) -> str:
    if escape[3]:
        return _SHORT_ESCAPES.get(escape[3], escape[3])
    code = int(escape[1] or escape[2], 16)
    return chr(code) if code <= sys.maxunicode else escape[0]
