"""Readers and writers, one file a format. A file's name says which one it is in."""

from dist_ea.errors import InputError
from dist_ea.formats import dbp15k, ntriples, openea, rdf, table, tsv
from dist_ea.formats.inputs import Input, reaching
from dist_ea.formats.literals import standardized
from dist_ea.graph import Triples

_XML = (".owl", ".rdf", ".xml")
_READERS = {
    ".csv": table.read,
    ".nt": ntriples.read,
    ".ntriples": ntriples.read,
    **dict.fromkeys((".ttl", *_XML), rdf.read),
}
_ARCHIVES = (".bz2", ".gz", ".xz", ".zip", ".zst")
_OTHER_FORMATS = (".json", ".jsonld", ".n3", ".nq", ".parquet", ".trig", ".xls", ".xlsx")


def read_triples(file: Input) -> Triples:
    with reaching(file.path):
        triples = standardized(_read_triples(file).compact())
    if not len(triples.edges) and not len(triples.facts):
        raise InputError(f"{file}: holds no triples")
    return triples


def _read_triples(file: Input) -> Triples:
    path = file.path
    path.stat()  # a missing file comes before any complaint about its name
    if side := openea.SIDE_FILE.fullmatch(path.name):
        return openea.read_side(path.parent, side[1], file.settings)
    if (side := dbp15k.SIDE_FILE.fullmatch(path.name)) and dbp15k.holds_layout(path.parent):
        return dbp15k.read_side(path.parent, side[1], file.settings)
    suffix = path.suffix.lower()
    if suffix in _ARCHIVES:
        raise InputError(f"{path}: cannot read {path.suffix} files; unpack it first")
    if suffix in _OTHER_FORMATS:
        raise InputError(
            f"{path}: cannot read {path.suffix} files; "
            "give N-Triples, Turtle, RDF/XML, CSV or tab-separated triples"
        )
    return _READERS.get(suffix, tsv.read)(file)
