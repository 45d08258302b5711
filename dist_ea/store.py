"""The run folder: who owns it, its stages, and arrays that many workers fill."""

import fcntl
import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import zarr

from dist_ea.errors import InputError
from dist_ea.graph import TEXT, Graph, Problem

FORMAT_VERSION = 1
_OWNER_MARK = ".dist-ea"
_VOCABULARIES = ("entities", "relations", "attributes", "values")
_LINKS = ("seeds", "validation", "non_matches")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Holds a folder for one run. It must be new, empty or already ours."""
    mark = folder / _OWNER_MARK
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not mark.exists() and any(folder.iterdir()):
            raise InputError(f"{folder}: holds other files; give a new or empty folder")
        lock = mark.open("a")
    except OSError as error:
        raise InputError(f"{folder}: cannot be a run folder: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: another run is using this folder") from None
        yield


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write. It takes the file's place only if the writing ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n")


def write_strings(path: Path, strings: pa.Array) -> None:
    with replacing(path) as draft:
        pq.write_table(pa.table({"text": strings}), draft, use_dictionary=False)


def read_strings(path: Path) -> pa.Array:
    return pq.ParquetFile(path).read()["text"].cast(TEXT).combine_chunks()


def fingerprint(*parts: Any) -> str:
    """Of arrays by their content, and of anything else by its JSON."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, pa.Array):
            digest.update(np.asarray(pc.binary_length(part), dtype=np.int64).tobytes())
            whole = pa.LargeListArray.from_arrays([0, len(part)], part)
            digest.update(pc.binary_join(whole, pa.scalar("", TEXT))[0].as_buffer())
        elif isinstance(part, np.ndarray):
            digest.update(np.ascontiguousarray(part).tobytes())
        else:
            digest.update(json.dumps(part, sort_keys=True, default=str).encode())
        digest.update(b"\0" * 8)
    return digest.hexdigest()[:20]


@dataclass(frozen=True)
class Stage:
    """A folder named after a step and the fingerprint of all that its result depends on."""

    path: Path

    @classmethod
    def of(cls, run: Path, name: str, *inputs: Any) -> "Stage":
        return cls(run / "stages" / f"{name}-{fingerprint(FORMAT_VERSION, *inputs)}")

    def record(self) -> dict[str, Any] | None:
        """What `finish` was given, or None if the stage has yet to finish."""
        path = self.path / "stage.json"
        return json.loads(path.read_text()) if path.exists() else None

    def finish(self, record: dict[str, Any]) -> None:
        write_json(self.path / "stage.json", record)


def remove_stages_but(run: Path, current: Sequence[str]) -> None:
    for path in (run / "stages").iterdir():
        if path.is_dir() and path.name not in current:
            shutil.rmtree(path)


@dataclass(frozen=True)
class Matrix:
    """A Zarr matrix in shards of rows, each of which one worker writes whole.

    Zarr reads an unwritten chunk as zeros, so each finished shard also leaves a mark.
    """

    path: Path

    def create(self, shape: tuple[int, int], dtype: str, shard_rows: int) -> None:
        """Keeps the shards of an earlier, unfinished attempt."""
        if not self.exists():
            chunks = (shard_rows, shape[1])
            zarr.create_array(
                self.path, shape=shape, dtype=dtype, chunks=chunks, compressors=None, overwrite=True
            )
            self._marks.mkdir()

    def exists(self) -> bool:
        return self._marks.exists()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._open().shape

    def shards(self) -> list[slice]:
        array = self._open()
        return slices(array.shape[0], array.chunks[0])

    def unfinished_shards(self) -> list[slice]:
        return [shard for shard in self.shards() if not (self._marks / str(shard.start)).exists()]

    def write(self, shard: slice, rows: np.ndarray) -> None:
        zarr.open_array(self.path, mode="r+")[shard] = rows
        (self._marks / str(shard.start)).touch()

    def read(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        return np.asarray(self._open().oindex[rows])

    def _open(self) -> zarr.Array:
        return zarr.open_array(self.path, mode="r")

    @property
    def _marks(self) -> Path:
        return self.path / "finished"


@dataclass(frozen=True)
class _BothSides:
    folder: Path

    @property
    def source(self) -> Matrix:
        return Matrix(self.folder / "source.zarr")

    @property
    def target(self) -> Matrix:
        return Matrix(self.folder / "target.zarr")


class Embeddings(_BothSides):
    """Unit vectors of each side's linkable entities; zeros where nothing is known of one."""


class Walks(_BothSides):
    """A row of entities for each walk. Every entity that has an edge starts the same number."""


@dataclass(frozen=True)
class Neighbours:
    """Each source's nearest targets, best first, and their cosines."""

    folder: Path

    @property
    def targets(self) -> Matrix:
        return Matrix(self.folder / "targets.zarr")

    @property
    def cosines(self) -> Matrix:
        return Matrix(self.folder / "cosines.zarr")


def slices(count: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def problem_fingerprint(problem: Problem) -> str:
    return fingerprint(*_contents(problem).values())


def save_problem(folder: Path, problem: Problem) -> None:
    for name, content in _contents(problem).items():
        if isinstance(content, np.ndarray):
            zarr.create_array(folder / f"{name}.zarr", data=content, overwrite=True)
        else:
            write_strings(folder / f"{name}.parquet", content)


def load_problem(folder: Path) -> Problem:
    def numbers(name: str) -> np.ndarray:
        return np.asarray(zarr.open_array(folder / f"{name}.zarr", mode="r")[:])

    def graph(side: str) -> Graph:
        strings = {name: read_strings(folder / side / f"{name}.parquet") for name in _VOCABULARIES}
        return Graph(**strings, edges=numbers(f"{side}/edges"), facts=numbers(f"{side}/facts"))

    return Problem(graph("source"), graph("target"), *map(numbers, _LINKS))


def _contents(problem: Problem) -> dict[str, Any]:
    graphs = {
        f"{side}/{name}": getattr(graph, name)
        for side, graph in (("source", problem.source), ("target", problem.target))
        for name in (*_VOCABULARIES, "edges", "facts")
    }
    return graphs | {name: getattr(problem, name) for name in _LINKS}
