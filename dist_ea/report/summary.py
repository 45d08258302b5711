"""What the page says of a run's inputs, links, schema, settings and stages."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dist_ea.config import Settings
from dist_ea.graph import Graph
from dist_ea.matching.alignment import Alignment
from dist_ea.report.text import clipped, local_name, without_credentials

_MOST_SCHEMA_ROWS, _MOST_INPUTS = 200, 20
_LONGEST_PLACE, _LONGEST_PREDICATE, _LONGEST_NAME = 300, 120, 60


@dataclass(frozen=True)
class Side:
    name: str
    graph: Graph
    linked: int

    @classmethod
    def of(cls, place: object, fallback: str, graph: Graph, linked: np.ndarray) -> "Side":
        name = _place(place).rstrip("/").rpartition("/")[2] if isinstance(place, str) else ""
        count = int(np.count_nonzero(np.bincount(linked)))
        return cls(clipped(name, _LONGEST_NAME) or fallback, graph, count)

    @property
    def share(self) -> float:
        return self.linked / max(self.graph.linkable, 1)


def best_of_unlinked(alignment: Alignment) -> np.ndarray:
    """The confidence of the first candidate of each source without a link."""
    candidates = alignment.candidates
    best = candidates.where(np.diff(candidates.sources, prepend=-1) != 0)
    return best.confidences[~np.isin(best.sources, alignment.links.sources)]


def input_rows(inputs: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [
        (role.replace("_", "-").capitalize(), clipped(_place(place), _LONGEST_PLACE))
        for role, given in inputs.items()
        for place in (given if isinstance(given, list | tuple) else [given])
    ]
    rest = len(rows) - _MOST_INPUTS
    return rows[:_MOST_INPUTS] + ([("", f"and {rest:,} more")] if rest > 0 else [])


def changed_settings(settings: Settings) -> list[tuple[str, str]]:
    defaults = dict(_flat(Settings().model_dump(mode="json")))
    return [
        (key, clipped(_setting(value), _LONGEST_PLACE))
        for key, value in _flat(settings.model_dump(mode="json"))
        if value != defaults[key]
    ]


def schema_rows(schema: pa.Table) -> list[dict[str, Any]]:
    rows = schema.slice(0, _MOST_SCHEMA_ROWS).to_pylist()
    for row in rows:
        for side in ("source", "target"):
            row[f"{side}_name"] = clipped(local_name(row[side][:_LONGEST_PLACE]), _LONGEST_NAME)
            row[side] = clipped(row[side], _LONGEST_PREDICATE)
    return rows


def _place(place: object) -> str:
    return without_credentials(str(place))


def _setting(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_place, value))
    return _place(value) if isinstance(value, str) else json.dumps(value)


def _flat(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
