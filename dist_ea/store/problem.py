"""Two graphs and their known links, in a stage's folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from dist_ea.graph import Graph, Problem
from dist_ea.store.arrays import Matrix
from dist_ea.store.files import write_json
from dist_ea.store.stages import fingerprint
from dist_ea.store.tables import read_strings, write_strings

_VOCABULARIES = ("entities", "relations", "attributes", "values", "tags")
_NUMBERS = ("edges", "facts", "fact_tags")
_LINKS = ("seeds", "validation", "non_matches", "decisions")
_SHARD_ROWS = 2**20


def problem_fingerprint(problem: Problem) -> str:
    return fingerprint(*_contents(problem).values())


def save_problem(folder: Path, problem: Problem) -> None:
    for name, content in _contents(problem).items():
        if isinstance(content, np.ndarray):
            matrix = Matrix(folder / f"{name}.zarr")
            matrix.create((len(content), content.shape[1]), content.dtype.name, _SHARD_ROWS)
            for shard in matrix.unfinished_shards():
                matrix.write(shard, content[shard])
        elif isinstance(content, bool):
            write_json(folder / f"{name}.json", content)
        else:
            write_strings(folder / f"{name}.parquet", content)


def load_problem(folder: Path) -> Problem:
    def numbers(name: str) -> np.ndarray:
        return Matrix(folder / f"{name}.zarr").read()

    def graph(side: str) -> Graph:
        strings = {name: read_strings(folder / side / f"{name}.parquet") for name in _VOCABULARIES}
        rows: dict[str, Any] = {name: numbers(f"{side}/{name}") for name in _NUMBERS}
        is_table = json.loads((folder / side / "is_table.json").read_bytes())
        return Graph(**strings, **rows, is_table=is_table)

    return Problem(graph("source"), graph("target"), *map(numbers, _LINKS))


def _contents(problem: Problem) -> dict[str, Any]:
    graphs = {
        f"{side}/{name}": getattr(graph, name)
        for side, graph in (("source", problem.source), ("target", problem.target))
        for name in (*_VOCABULARIES, *_NUMBERS, "is_table")
    }
    return graphs | {name: getattr(problem, name) for name in _LINKS}
