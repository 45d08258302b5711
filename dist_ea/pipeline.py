"""read -> encode -> train -> retrieve -> match. A rerun skips each stage that already finished."""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dist_ea import store
from dist_ea.config import Settings
from dist_ea.errors import InputError
from dist_ea.formats import results
from dist_ea.graph import Graph, Problem
from dist_ea.matching.alignment import CANDIDATES_PER_SOURCE
from dist_ea.matching.nearest import match_nearest
from dist_ea.run_record import METRICS_FILE, RUN_FILE, write_record
from dist_ea.runtime.executor import Executor
from dist_ea.runtime.memory import release_freed_memory
from dist_ea.runtime.meter import Meter
from dist_ea.store import Embeddings, Neighbours, Stage
from dist_ea.terminal import notice

# More than are listed, so that the matcher sees ties and has targets left once seeds take theirs.
_NEIGHBOURS = CANDIDATES_PER_SOURCE + 6

Record = dict[str, Any]


@dataclass
class Pipeline:
    folder: Path
    settings: Settings
    executor: Executor
    records: dict[str, Record] = field(default_factory=dict)

    def run(self, read: Callable[[], Problem], inputs: Record) -> tuple[Problem, Embeddings]:
        """Only the first rank calls `read`, and nothing is written until it has passed."""
        with ExitStack() as claim:
            with self._measured("read") as record:
                graphs = self.executor.once(lambda: self._read(read, claim))
                if not all(self.executor.gather(graphs.path.exists())):
                    raise InputError(f"{self.folder}: not all nodes can see this folder")
                problem = store.load_problem(graphs.path)
                sizes = {"source": _sizes(problem.source), "target": _sizes(problem.target)}
                record |= {"folder": graphs.path.name, **sizes, "seeds": len(problem.known_links)}
            for side, size in sizes.items():
                notice(f"  {side}: " + ", ".join(f"{n:,} {what}" for what, n in size.items()))
            embeddings = self._embed(problem, graphs)
            neighbours = self._retrieve(embeddings)
            with self._measured("match") as record:
                record |= self.executor.once(lambda: self._match(problem, neighbours))
            self.executor.once(lambda: self._finish(inputs))
        return problem, embeddings

    def _read(self, read: Callable[[], Problem], claim: ExitStack) -> Stage:
        problem = read()
        _check_usable(problem, self.settings)
        claim.enter_context(store.claimed(self.folder))
        if any(self.folder.glob(f"fold-*/{RUN_FILE}")):
            raise InputError(f"{self.folder}: holds a benchmark's folds; give another folder")
        stage = Stage.of(self.folder, "read", store.problem_fingerprint(problem))
        if stage.record() is None:
            store.save_problem(stage.path, problem)
            stage.finish({})
        return stage

    def _embed(self, problem: Problem, graphs: Stage) -> Embeddings:
        from dist_ea.features.values import ValueStore
        from dist_ea.training.stage import embed

        settings, values, texts = self.settings, None, problem.values
        if _uses_values(problem, settings):
            values = ValueStore(settings.encoder.cache or self.folder / "values", settings)
            with self._measured("encode") as record:
                record |= {"values": len(texts), "encoded": values.encode(texts, self.executor)}

        def work(folder: Path) -> Record:
            vectors = values.vectors(texts) if values else None
            return embed(problem, vectors, Embeddings(folder), settings, self.executor)

        choices = settings.model_dump(include={"model", "random_seed", "roadea", "training"})
        inputs = (graphs.path.name, values and values.key, choices, settings.runtime.precision)
        return Embeddings(self._stage("train", inputs, work))

    def _retrieve(self, embeddings: Embeddings) -> Neighbours:
        from dist_ea.retrieval.search import retrieve

        def work(folder: Path) -> Record:
            retrieve(embeddings, Neighbours(folder), _NEIGHBOURS, settings, self.executor)
            return {}

        settings = self.settings.retrieval
        return Neighbours(self._stage("retrieve", (embeddings.folder.name, settings.backend), work))

    def _match(self, problem: Problem, neighbours: Neighbours) -> Record:
        alignment = match_nearest(
            neighbours.targets.read(),
            neighbours.cosines.read(),
            problem.target.linkable,
            problem.known_links,
            self.settings.threshold,
            self.settings.many,
        )
        (self.folder / METRICS_FILE).unlink(missing_ok=True)
        results.write(self.folder, alignment, problem)
        return {"links": len(alignment.links.sources)}

    def _finish(self, inputs: Record) -> None:
        write_record(self.folder, self.settings, inputs, self.records)
        current = [record["folder"] for record in self.records.values() if "folder" in record]
        store.remove_stages_but(self.folder, current)
        notice(f"Wrote {self.records['match']['links']:,} links to {self.folder / results.LINKS}")

    def _stage(self, name: str, inputs: tuple[Any, ...], work: Callable[[Path], Record]) -> Path:
        stage = Stage.of(self.folder, name, *inputs)
        if (earlier := self.executor.once(stage.record)) is not None:
            self.records[name] = earlier | {"reused": True}
            notice(f"{name}: kept from an earlier run")
            return stage.path
        with self._measured(name) as record:
            record |= {"folder": stage.path.name, **work(stage.path)}
        self.executor.once(lambda: stage.finish(record))
        return stage.path

    @contextmanager
    def _measured(self, name: str) -> Iterator[Record]:
        record = self.records[name] = {}
        with Meter() as meter:
            yield record
        # The DeepSpeed engine refers to itself, so only a collection frees its model.
        gc.collect()
        release_freed_memory()
        peak = sum(self.executor.gather(meter.peak_bytes))
        record |= {"seconds": round(meter.seconds, 2), "peak_memory_mb": round(peak / 1e6)}
        notice(f"{name}: {meter.seconds:.1f} s")


def _sizes(graph: Graph) -> dict[str, int]:
    return {"entities": graph.linkable, "edges": len(graph.edges), "values": len(graph.facts)}


def _uses_values(problem: Problem, settings: Settings) -> bool:
    """Values on one side alone have nothing to be compared with."""
    has_values = len(problem.source.facts) > 0 and len(problem.target.facts) > 0
    return has_values and settings.encoder.name != "none"


def _check_usable(problem: Problem, settings: Settings) -> None:
    if settings.retrieval.backend == "faiss" and find_spec("faiss") is None:
        raise InputError("retrieval.backend: faiss is not installed; install the extra cpu or gpu")
    has_edges = len(problem.source.edges) > 0 and len(problem.target.edges) > 0
    if not _uses_values(problem, settings):
        if settings.model == "none":
            raise InputError("--model none needs an encoder, and values or names in both graphs")
        if not has_edges:
            raise InputError(
                "nothing to compare: both graphs need edges, or values and an encoder for them"
            )
    if settings.model != "none" and (len(problem.known_links) < 2 or not len(problem.seeds)):
        raise InputError(
            "RoadEA needs at least two known links, one to train on and one to stop by; "
            "give --seeds, or compare values alone with --model none"
        )
