"""read -> encode -> train -> walk -> translate -> retrieve -> weigh -> match.

A run takes the stages that its settings call for, and a rerun skips those that finished.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dist_ea import store
from dist_ea.config import Settings
from dist_ea.errors import InputError
from dist_ea.formats import results
from dist_ea.graph import Graph, Problem
from dist_ea.matching.alignment import CANDIDATES_PER_SOURCE
from dist_ea.matching.decision import decide
from dist_ea.matching.nearest import match_nearest
from dist_ea.matching.verdicts import Verdicts
from dist_ea.requirements import check_usable, uses_encoder
from dist_ea.run_record import METRICS_FILE, RUN_FILE, write_record
from dist_ea.runtime.executor import Executor
from dist_ea.runtime.memory import release_freed_memory
from dist_ea.runtime.meter import Meter
from dist_ea.store import Embeddings, Neighbours, Stage, Walks
from dist_ea.terminal import notice
from dist_ea.training.split import split_links

if TYPE_CHECKING:
    from dist_ea.features.values import ValueStore

# More than are listed, so that the matcher sees ties and has targets left once seeds take theirs.
_NEIGHBOURS = CANDIDATES_PER_SOURCE + 6

Record = dict[str, Any]


@dataclass
class Pipeline:
    folder: Path
    settings: Settings
    executor: Executor
    records: dict[str, Record] = field(default_factory=dict)

    def run(self, read: Callable[[], Problem], inputs: Record) -> tuple[Problem, Embeddings | None]:
        """Only the first rank calls `read`, and nothing is written until it has passed.

        Returns the embeddings if they alone decided the links.
        """
        is_nearest = self.settings.match == "nearest"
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
            trained = None
            if is_nearest or self.settings.model != "none":
                embeddings = self._embed(problem, graphs)
                trained = embeddings, self._retrieve(embeddings)
            found = trained[1] if trained and is_nearest else self._weigh(problem, graphs, trained)
            with self._measured("match") as record:
                record |= self.executor.once(lambda: self._match(problem, found))
            self.executor.once(lambda: self._finish(inputs))
        return problem, embeddings if is_nearest else None

    def _read(self, read: Callable[[], Problem], claim: ExitStack) -> Stage:
        problem = read()
        check_usable(problem, self.settings)
        claim.enter_context(store.claimed(self.folder))
        if any(self.folder.glob(f"fold-*/{RUN_FILE}")):
            raise InputError(f"{self.folder}: holds a benchmark's folds; give another folder")
        stage = Stage.of(self.folder, "read", store.problem_fingerprint(problem))
        if stage.record() is None:
            store.save_problem(stage.path, problem)
            stage.finish({})
        return stage

    def _value_store(self) -> "ValueStore":
        from dist_ea.features.values import ValueStore

        return ValueStore(self.settings.encoder.cache or self.folder / "values", self.settings)

    def _embed(self, problem: Problem, graphs: Stage) -> Embeddings:
        from dist_ea.training.stage import embed, texts_to_encode

        settings, texts = self.settings, texts_to_encode(problem, self.settings)
        values = self._value_store() if len(texts) else None
        if values:
            with self._measured("encode") as record:
                record |= {"values": len(texts), "encoded": values.encode(texts, self.executor)}

        def work(folder: Path) -> Record:
            out = Embeddings(folder)
            return embed(
                problem, values.vectors(texts) if values else None, out, settings, self.executor
            )

        choices = settings.model_dump(
            include={"model", "random_seed", "name_attributes", "training", settings.model},
            exclude={"daea": {"translation"}},
        )
        inputs = (graphs.path.name, values and values.key, choices, settings.runtime.precision)
        embeddings = Embeddings(self._stage("train", inputs, work))
        if settings.model == "daea" and settings.daea.translation.enabled and problem.has_edges:
            return self._translate(problem, embeddings, self._walk(problem, graphs))
        return embeddings

    def _walk(self, problem: Problem, graphs: Stage) -> Walks:
        from dist_ea.features.walks import walk

        def work(folder: Path) -> Record:
            return walk(problem, anchors, Walks(folder), settings, random_seed, self.executor)

        anchors = split_links(problem, self.settings)[0]
        settings, random_seed = self.settings.daea.translation.walks, self.settings.random_seed
        inputs = (graphs.path.name, anchors, settings.model_dump(), random_seed)
        return Walks(self._stage("walk", inputs, work))

    def _translate(self, problem: Problem, trained: Embeddings, walks: Walks) -> Embeddings:
        from dist_ea.training.translation_stage import translate

        def work(folder: Path) -> Record:
            out = Embeddings(folder)
            return translate(problem, trained, walks, out, self.settings, self.executor)

        choices = self.settings.daea.translation.model_dump()
        inputs = (trained.folder.name, walks.folder.name, choices)
        return Embeddings(self._stage("translate", inputs, work))

    def _retrieve(self, embeddings: Embeddings) -> Neighbours:
        from dist_ea.retrieval.search import retrieve

        def work(folder: Path) -> Record:
            retrieve(embeddings, Neighbours(folder), _NEIGHBOURS, settings, self.executor)
            return {}

        settings = self.settings.retrieval
        return Neighbours(self._stage("retrieve", (embeddings.folder.name, settings.backend), work))

    def _weigh(
        self,
        problem: Problem,
        graphs: Stage,
        trained: tuple[Embeddings, Neighbours] | None,
    ) -> Verdicts:
        from dist_ea.matching.scorer import PRIOR
        from dist_ea.matching.stage import weigh

        def work(folder: Path) -> Record:
            return weigh(problem, values, trained, Verdicts(folder), self.settings, self.executor)

        values = self._value_store() if uses_encoder(problem, self.settings) else None
        choices = self.settings.model_dump(include={"collective", "many", "random_seed"})
        evidence = (graphs.path.name, values and values.key, trained and trained[1].folder.name)
        return Verdicts(
            self._stage("weigh", (*evidence, choices, np.fromfile(PRIOR, np.uint8)), work)
        )

    def _match(self, problem: Problem, found: Neighbours | Verdicts) -> Record:
        threshold, many = self.settings.threshold, self.settings.many
        if isinstance(found, Verdicts):
            alignment = decide(found.pairs(), threshold, many)
            results.write_schema(self.folder, found.schema())
        else:
            nearest = (found.targets.read(), found.cosines.read(), problem.target.linkable)
            alignment = match_nearest(
                *nearest, problem.known_links, threshold, many, problem.non_matches
            )
            (self.folder / results.SCHEMA).unlink(missing_ok=True)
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
