"""The read stage: from the user's files to two graphs and their known links."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from dist_ea import formats
from dist_ea.config import GraphSettings, Settings
from dist_ea.errors import InputError
from dist_ea.features.names import with_names
from dist_ea.formats.inputs import Input, Origin
from dist_ea.graph import Graph, Problem, Triples
from dist_ea.known_links import with_links
from dist_ea.runtime.memory import trim_heap


def read_problem(source: Origin, target: Origin, settings: Settings, **links: Any) -> Problem:
    """`links` are the inputs that `with_links` takes, such as `seeds`."""
    problem = with_links(
        read_graph(source, settings.source, settings),
        read_graph(target, settings.target, settings),
        settings,
        **links,
    )
    _return_memory()
    return problem


def read_graph(origin: Origin, side: GraphSettings, settings: Settings) -> Graph:
    graph = named_graph(formats.read_triples(Input(origin, settings.input)), origin, settings)
    _return_memory()
    return graph


def named_graph(triples: Triples, origin: Path, settings: Settings) -> Graph:
    graph = Graph.from_triples(with_names(triples, settings.name_attributes))
    if not graph.linkable:
        raise InputError(f"{origin}: holds no entity that has an id")
    return graph


def _return_memory() -> None:
    """Arrow's pool would keep what the files took, where no other library can use it."""
    pa.default_memory_pool().release_unused()
    trim_heap()
