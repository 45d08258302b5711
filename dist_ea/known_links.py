"""From files of seeds, validation links and non-matches to the links of a problem."""

from dataclasses import replace

import numpy as np

from dist_ea.config import InputSettings, Settings
from dist_ea.errors import InputError, quoted
from dist_ea.evaluation.metrics import without
from dist_ea.formats import dbp15k, links, oaei
from dist_ea.formats.inputs import Input, Origin, reaching
from dist_ea.graph import Graph, Problem, is_among

NO_LINKS = np.zeros((0, 2), dtype=np.int64)
_XML = (".owl", ".rdf", ".xml")


def read_links(origin: Origin, settings: InputSettings | None = None) -> links.LinkFile:
    file = Input(origin, settings or InputSettings())
    with reaching(file.path):
        if file.name in dbp15k.LINK_FILES and dbp15k.holds_layout(file.path.parent):
            return dbp15k.read_links(file)
    return oaei.read(file) if file.suffix in _XML else links.read(file)


def with_links(
    source: Graph,
    target: Graph,
    settings: Settings,
    seeds: Origin | None = None,
    validation: Origin | None = None,
    non_matches: Origin | None = None,
) -> Problem:
    def read(origin: Origin | None, many: bool) -> np.ndarray:
        if origin is None:
            return NO_LINKS
        return read_links(origin, settings.input).seeds(source, target, many)

    for_training, for_stopping = read(seeds, settings.many), read(validation, settings.many)
    problem = Problem(source, target, without(for_training, for_stopping), for_stopping)
    if not settings.many and not links.agrees_with_earlier(problem.known_links).all():
        raise InputError(
            f"{validation}: gives an entity another partner than {seeds} does (--many allows that)"
        )
    refused = read(non_matches, many=True)
    for link in refused[is_among(refused, problem.known_links)][:1]:
        ends = zip((source, target), link, strict=True)
        ids = (quoted(graph.entities[end].as_py()) for graph, end in ends)
        raise InputError(f"{non_matches}: {' and '.join(ids)} are also given as a known link")
    return replace(problem, non_matches=refused)
