"""The weigh stage: from the graphs to a probability for each candidate pair."""

import time
from functools import cache
from typing import Any

from dist_ea.config import Settings
from dist_ea.features.values import ValueStore
from dist_ea.graph import Problem
from dist_ea.matching.collective import CollectiveMatcher, ModelEvidence
from dist_ea.matching.schema import schema_table
from dist_ea.matching.scorer import Scorer
from dist_ea.matching.search import MOST_ROUNDS, Round
from dist_ea.matching.verdicts import Verdicts
from dist_ea.runtime.executor import Executor
from dist_ea.store import Embeddings, Neighbours
from dist_ea.terminal import progress
from dist_ea.training.split import split_links

_CANDIDATES_OF_A_MODEL = 8


def weigh(
    problem: Problem,
    values: ValueStore | None,
    trained: tuple[Embeddings, Neighbours] | None,
    out: Verdicts,
    settings: Settings,
    executor: Executor,
) -> dict[str, Any]:
    """The first rank matches; all workers encode."""
    record: dict[str, Any] = {"rounds": 0}
    device = executor.hardware.device

    def count(finished: Round) -> None:
        record["rounds"] += 1
        advance(note=f"{finished.probabilities.sum():,.0f} links expected")

    @cache
    def matcher() -> CollectiveMatcher:
        return CollectiveMatcher(
            problem,
            settings.collective,
            Scorer.load(),
            many=settings.many,
            random_seed=settings.random_seed,
            model=trained and _model_evidence(problem, *trained, settings),
            on_round=count,
        )

    def finish() -> dict[str, Any]:
        if texts:
            assert values
            matcher().reconsider(values.vectors(texts), device)
        adaptation = matcher().adaptation
        out.write(matcher().finish(), schema_table(matcher().evidence))
        return record | {"teaching_links": len(adaptation.teachers) if adaptation else 0}

    with progress("Matching (stops early)", MOST_ROUNDS) as advance:
        executor.once(lambda: matcher().settle())
    texts = values and executor.once(lambda: matcher().doubtful_values())
    if values and texts:
        start = time.perf_counter()
        record |= {"values": len(texts), "encoded": values.encode(texts, executor)}
        record["encoding_seconds"] = round(time.perf_counter() - start, 2)
    with progress("Matching again (stops early)", 2 * MOST_ROUNDS) as advance:
        return executor.once(finish)


def _model_evidence(
    problem: Problem, embeddings: Embeddings, neighbours: Neighbours, settings: Settings
) -> ModelEvidence:
    return ModelEvidence(
        (embeddings.source.read(), embeddings.target.read()),
        neighbours.targets.read()[:, :_CANDIDATES_OF_A_MODEL],
        unseen_links=split_links(problem, settings)[1],
    )
