"""A run's sizes and expected memory."""

from typing import Any

from dist_ea.config import Settings
from dist_ea.graph import Graph, Problem
from dist_ea.runtime.capacity import Capacity
from dist_ea.terminal import notice


def checked_sizes(problem: Problem, settings: Settings, capacity: Capacity) -> dict[str, Any]:
    sizes = {"source": _sizes(problem.source), "target": _sizes(problem.target)}
    for side, size in sizes.items():
        notice(f"  {side}: " + ", ".join(f"{n:,} {what}" for what, n in size.items()))
    return sizes | {"seeds": len(problem.known_links)}


def _sizes(graph: Graph) -> dict[str, int]:
    return {"entities": graph.linkable, "edges": len(graph.edges), "values": len(graph.facts)}
