"""Turtle and RDF/XML, parsed by pyoxigraph. The content says which, since `.owl` may be either."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa

from dist_ea.columns import coded
from dist_ea.errors import InputError, quoted
from dist_ea.formats import xml_text
from dist_ea.formats.inputs import Input
from dist_ea.graph import BLANK_PREFIX, TEXT, Triples, triple_table

_TRIPLES_PER_BLOCK = 100_000
_XML_START = re.compile(r"\s*<([?!]|[\w:.-]+\s+[\w:.-]+\s*=)")
_OTHER_OWL_START = re.compile(r"(\s|#.*)*+(Prefix|Ontology)(\s*\(|:\s)")
_BAD_IRI = re.compile(r"[\x00-\x1f]| <|^_:")
# The parser needs a base for relative IRIs. This one is taken off again, and is deep for `../`.
_SCHEME, _HOST, _STEP, _DEPTH = "x-dist-ea:", "//base/", "x-dist-ea/", 16
_FOLDER = _SCHEME + _HOST + _STEP * _DEPTH

Row = tuple[str, str, str, str | None]  # a triple, and its tag if it is a fact


def read(file: Input) -> Triples:
    path, text = file.path, xml_text.read(file)
    if _OTHER_OWL_START.match(text):
        raise InputError(f"{path}: cannot read this OWL syntax; save it as Turtle or RDF/XML")
    is_xml = path.suffix.lower() == ".xml" or bool(_XML_START.match(text))
    document = (_PlainXml(path).of(text) if is_xml else text).encode()
    # Published files hold IRIs with braces, bars and the like. But a lenient parser also
    # overlooks a quote left open, so it is not the first choice.
    try:
        return _triples(_rows(path, document, is_xml, lenient=is_xml))
    except _OddIri:
        return _triples(_rows(path, document, is_xml, lenient=True))


class _OddIri(Exception):
    pass


def _triples(rows: Iterator[Row]) -> Triples:
    blocks = [Triples()]
    while block := list(islice(rows, _TRIPLES_PER_BLOCK)):
        *columns, tags = (pa.array(column, TEXT) for column in zip(*block, strict=True))
        triples = triple_table(*columns)
        edges, facts = triples.filter(tags.is_null()), triples.filter(tags.is_valid())
        blocks.append(Triples(edges, facts, tags=coded(tags.drop_null())))
    return Triples.joined(blocks)


def _rows(path: Path, document: bytes, is_xml: bool, lenient: bool) -> Iterator[Row]:
    import pyoxigraph as ox

    source, file_name = _LineByLine(document), quote(path.name, errors="replace")
    blanks: dict[str, str] = {}

    def node_id(node: object) -> str:
        if isinstance(node, ox.BlankNode):
            return blanks.setdefault(node.value, f"{BLANK_PREFIX}b{len(blanks)}")
        if not isinstance(node, ox.NamedNode):
            raise SyntaxError("triples about triples (RDF 1.2) are not supported")
        if (iri := node.value).startswith(_SCHEME):
            iri = _relative(iri, file_name)
        if _BAD_IRI.search(iri):
            raise SyntaxError(f"not an IRI: {quoted(iri)}")
        return iri

    syntax = ox.RdfFormat.RDF_XML if is_xml else ox.RdfFormat.TURTLE
    try:
        for quad in ox.parse(source, syntax, base_iri=_FOLDER + file_name, lenient=lenient):
            subject, predicate = node_id(quad.subject), node_id(quad.predicate)
            if isinstance(term := quad.object, ox.Literal):
                tag = f"@{term.language}" if term.language else "^^" + term.datatype.value
                yield subject, predicate, term.value, tag
            else:
                yield subject, predicate, node_id(term), None
    except MemoryError:
        raise InputError.at(path, source.line, "a term is too long, or never closed") from None
    except SyntaxError as error:
        if not lenient and "IRI" in error.msg:
            raise _OddIri from None
        cause = re.sub(r"^Parser error (at|between) line [^:]*: ", "", error.msg)
        cause = "".join(char if char.isprintable() else " " for char in cause[:200])
        raise InputError.at(path, error.lineno or source.line, cause) from None


def _relative(iri: str, file_name: str) -> str:
    """As the file wrote it, such as `#a` or `../a`."""
    path = iri.removeprefix(_SCHEME)
    if not path.startswith(_HOST):
        return path
    path = path.removeprefix(_HOST)
    depth = path.count(_STEP)
    if not depth:
        return f"/{path}"
    path = "../" * (_DEPTH - depth) + path.replace(_STEP, "")
    return path.removeprefix(file_name) if path.startswith(f"{file_name}#") else path or "./"


class _LineByLine(io.BytesIO):
    """Shows how far the parser has come, since its RDF/XML errors have no position."""

    def read(self, size: int | None = -1) -> bytes:
        return self.readline(size)

    @property
    def line(self) -> int:
        return self.getvalue().count(b"\n", 0, max(self.tell() - 1, 0)) + 1


class _PlainXml(xml_text.Walker):
    """The document again, each element on its old line, with no DTD or encoding left to handle."""

    def of(self, document: str) -> str:
        self._out, self._out_line = io.StringIO(), 1
        self.walk(document)
        return self._out.getvalue()

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if not self._out.tell():
            self._require_rdf(name, attributes)
        pairs = "".join(f" {key}={quoteattr(value)}" for key, value in attributes.items())
        breaks = max(self.line - self._out_line, 0)
        self._out_line += breaks
        self._out.write(f"<{name}{pairs}" + "\n" * breaks + ">")

    def end(self, name: str) -> None:
        self._out.write(f"</{name}>")

    def text(self, text: str) -> None:
        self._out_line += text.count("\n")
        self._out.write(escape(text, {"\r": "&#13;"}))

    def _require_rdf(self, root: str, attributes: dict[str, str]) -> None:
        """Much other XML, OWL/XML included, would parse into triples that mean nothing."""
        if not {"RDF", "about", "ID"} & set(map(xml_text.local_name, [root, *attributes])):
            cause = f"not RDF/XML: the root element is {quoted(root)}, not rdf:RDF"
            raise InputError.at(self.path, self.line, cause)
