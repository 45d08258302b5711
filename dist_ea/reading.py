"""The read stage: from the user's files to two graphs and their known links."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from dist_ea import formats
from dist_ea.config import Settings
from dist_ea.errors import InputError, quoted
from dist_ea.evaluation.metrics import without
from dist_ea.features.names import with_names
from dist_ea.formats.links import agrees_with_earlier
from dist_ea.graph import Graph, Problem, Triples, is_among
from dist_ea.runtime.memory import trim_heap

NO_LINKS = np.zeros((0, 2), dtype=np.int64)


def read_problem(
    source: Path,
    target: Path,
    settings: Settings,
    seeds: Path | None = None,
    validation: Path | None = None,
    non_matches: Path | None = None,
) -> Problem:
    graphs = []
    for path in (source, target):
        graphs.append(named_graph(formats.read_triples(path), path, settings))
        _return_memory()
    problem = with_links(graphs[0], graphs[1], seeds, validation, settings)
    _return_memory()
    if non_matches is None:
        return problem
    refused = formats.read_links(non_matches).seeds(graphs[0], graphs[1], many=True)
    for link in refused[is_among(refused, problem.known_links)][:1]:
        ids = (quoted(graph.entities[end].as_py()) for graph, end in zip(graphs, link, strict=True))
        raise InputError(f"{non_matches}: {' and '.join(ids)} are also given as a known link")
    return replace(problem, non_matches=refused)


def named_graph(triples: Triples, origin: Path, settings: Settings) -> Graph:
    graph = Graph.from_triples(with_names(triples, settings.name_attributes))
    if not graph.linkable:
        raise InputError(f"{origin}: holds no entity that has an id")
    return graph


def with_links(
    source: Graph, target: Graph, seeds: Path | None, validation: Path | None, settings: Settings
) -> Problem:
    for_training, for_stopping = (
        formats.read_links(path).seeds(source, target, settings.many) if path else NO_LINKS
        for path in (seeds, validation)
    )
    problem = Problem(source, target, without(for_training, for_stopping), for_stopping)
    if not settings.many and not agrees_with_earlier(problem.known_links).all():
        raise InputError(
            f"{validation}: gives an entity another partner than {seeds} does (--many allows that)"
        )
    return problem


def _return_memory() -> None:
    """Arrow's pool would keep what the files took, where no other library can use it."""
    pa.default_memory_pool().release_unused()
    trim_heap()
