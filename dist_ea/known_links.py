"""From seeds, validation links, non-matches and a review's decisions to the links of a problem."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dist_ea.config import InputSettings, Settings
from dist_ea.errors import InputError
from dist_ea.evaluation.metrics import without
from dist_ea.formats import dbp15k, link_columns, oaei, same_as, sssom, xml_text
from dist_ea.formats.inputs import Input, Origin, reaching
from dist_ea.formats.iris import noted_bases
from dist_ea.formats.link_columns import Columns
from dist_ea.formats.links import LinkFile, Pairs, check_apart, check_one_partner
from dist_ea.formats.text import Lines
from dist_ea.graph import Graph, Problem, distinct_rows

NO_LINKS = np.zeros((0, 2), dtype=np.int64)
_RDF = (".json", ".jsonld", ".n3", ".nq", ".nquads", ".nt", ".ntriples", ".trig", ".ttl")
_XML = (".owl", ".rdf", ".xml")
_ALIGNMENT = re.compile(r"<([\w.-]+:)?(Alignment|Cell)[\s/>]")
_HEAD_LENGTH = 2**16


def read_links(
    origin: Origin, settings: InputSettings | None = None, role: str = "links"
) -> LinkFile:
    """A table in memory goes by its `role` in messages."""
    settings = settings or InputSettings()
    if isinstance(origin, pa.Table):
        return _columns(origin, settings, role).links()
    file = Input(origin, settings)
    with reaching(file.path):
        if file.name in dbp15k.LINK_FILES and dbp15k.holds_layout(file.path.parent):
            links = dbp15k.read_links(file)
        elif file.suffix == ".parquet":
            links = _columns(origin, settings, role).links()
        else:
            links = _read_text(file)
    return replace(links, skips_bad_lines=settings.skip_bad_lines)


def with_links(
    source: Graph,
    target: Graph,
    settings: Settings,
    seeds: Origin | None = None,
    validation: Origin | None = None,
    non_matches: Origin | None = None,
    decisions: Sequence[Origin] = (),
) -> Problem:
    def read(origin: Origin | None, role: str, sameness: bool) -> list[Pairs]:
        if origin is None:
            return []
        return [read_links(origin, settings.input, role).stating(sameness).known(source, target)]

    for_training = read(seeds, "seeds", sameness=True)
    for_stopping = read(validation, "validation", sameness=True)
    refused = read(non_matches, "non-matches", sameness=False)
    accepted, rejected = [], []
    for number, origin in enumerate(decisions, start=1):
        role = f"decisions {number}" if len(decisions) > 1 else "decisions"
        if len((file := _columns(origin, settings.input, role).decisions()).lines):
            pairs = file.known(source, target)
            assert pairs.file.are_denied is not None
            accepted.append(pairs.where(~pairs.file.are_denied))
            rejected.append(pairs.where(pairs.file.are_denied))
    links = [*for_training, *for_stopping, *accepted]
    check_apart(links, [*refused, *rejected])
    if links and not settings.many:
        check_one_partner(links)
    return Problem(
        source,
        target,
        without(_rows(*for_training, *accepted), _rows(*for_stopping)),
        _rows(*for_stopping),
        _rows(*refused, *rejected),
        np.concatenate(
            [np.insert(_rows(*accepted), 2, 1, 1), np.insert(_rows(*rejected), 2, 0, 1)]
        ),
    )


def _rows(*parts: Pairs) -> np.ndarray:
    return distinct_rows(np.concatenate([NO_LINKS, *(part.rows for part in parts)]))


def _read_text(file: Input) -> LinkFile:
    if file.suffix in _RDF:
        head, links = file.read_bytes()[:_HEAD_LENGTH].decode("latin-1"), same_as.read(file)
    elif file.suffix in _XML:
        head = xml_text.read(file)
        links = oaei.read(file, head) if _ALIGNMENT.search(head) else same_as.read(file)
    elif sssom.is_sssom(head := file.read_text()):
        links = sssom.read(file, head)
    else:
        lines = Lines.of(file.path, head.encode())
        return link_columns.of_text(lines, file.settings.skip_bad_lines).links()
    return replace(links, bases=noted_bases(head[:_HEAD_LENGTH]))


def _columns(origin: Origin, settings: InputSettings, role: str) -> Columns:
    if isinstance(origin, pa.Table):
        return link_columns.of_table(origin, Path(f"the table of {role}"), settings.skip_bad_lines)
    if (file := Input(origin, settings)).suffix != ".parquet":
        return link_columns.of_text(file.read_lines(), settings.skip_bad_lines)
    content = pa.BufferReader(file.read_bytes())
    try:
        table = pq.ParquetFile(content).read()
    except (OSError, pa.ArrowException):
        raise InputError(f"{file}: not a Parquet file, or damaged") from None
    return link_columns.of_table(table, file.path, settings.skip_bad_lines)
