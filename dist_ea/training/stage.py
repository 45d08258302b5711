"""The train and translate stages, each of which ends with both sides' embeddings in Zarr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import torch
import torch.distributed as dist
from torch import Tensor

from dist_ea.config import LoopSettings, Settings
from dist_ea.features.joint import JointGraph
from dist_ea.features.name_vectors import JointNames
from dist_ea.features.sampling import Sampler
from dist_ea.graph import TEXT, Problem
from dist_ea.models.base import GraphModel
from dist_ea.models.daea import DAEA
from dist_ea.models.roadea import RoadEA
from dist_ea.models.value_mean import mean_of_values
from dist_ea.requirements import uses_encoder
from dist_ea.runtime.executor import Executor
from dist_ea.runtime.process_group import join_process_group
from dist_ea.store import Embeddings, Walks
from dist_ea.training.link_task import LinkTask
from dist_ea.training.loop import train
from dist_ea.training.split import split_links
from dist_ea.training.task import Task
from dist_ea.training.translation_task import TranslationTask

_SHARD_ROWS = 8192


def texts_to_encode(problem: Problem, settings: Settings) -> pa.Array:
    if settings.model == "daea" and settings.encoder.name != "none":
        return JointNames.of(problem, settings).texts
    return problem.values if uses_encoder(problem, settings) else pa.array([], TEXT)


def embed(
    problem: Problem,
    text_vectors: np.ndarray | None,
    out: Embeddings,
    settings: Settings,
    executor: Executor,
) -> dict[str, Any]:
    """The vectors are those of `texts_to_encode`."""
    hardware = executor.hardware
    join_process_group(hardware.device)
    if settings.model == "none":
        graph = JointGraph.of(problem, text_vectors, hardware.device)
        del text_vectors
        sampler = Sampler(graph)
        _write(lambda entities: mean_of_values(sampler.inputs(entities)), graph, out, executor)
        return {}
    seeds, validation = split_links(problem, settings)
    with _seeded(settings.random_seed):
        graph, model = build_model(problem, text_vectors, seeds, settings, hardware.device)
    del text_vectors
    task = LinkTask(model, graph, graph.numbered(seeds), settings, hardware)
    record = _train(task, graph, validation, settings.training, out, executor)
    return {"training_links": len(seeds), **record}


def build_model(
    problem: Problem,
    text_vectors: np.ndarray | None,
    seeds: np.ndarray,
    settings: Settings,
    device: torch.device,
) -> tuple[JointGraph, GraphModel]:
    if settings.model == "roadea":
        graph = JointGraph.of(problem, text_vectors, device)
        return graph, RoadEA(graph, graph.numbered(seeds), settings.roadea).to(device)
    graph = JointGraph.without_values(problem, device)
    names = JointNames.of(problem, settings).vectors(text_vectors, device)
    return graph, DAEA(graph, names, settings.daea).to(device)


def translate(
    problem: Problem,
    trained: Embeddings,
    walks: Walks,
    out: Embeddings,
    settings: Settings,
    executor: Executor,
) -> dict[str, Any]:
    hardware = executor.hardware
    join_process_group(hardware.device)
    graph = JointGraph.of(problem, None, hardware.device)
    embeddings = torch.zeros(graph.entity_count, trained.source.shape[1], device=graph.device)
    for matrix, side in ((trained.source, graph.sources), (trained.target, graph.targets)):
        for shard in matrix.shards():
            embeddings[side][shard] = torch.from_numpy(matrix.read(shard))
    anchors, validation = split_links(problem, settings)
    anchor_links, non_matches = graph.numbered(anchors), graph.numbered(problem.non_matches)
    with _seeded(settings.random_seed):
        task = TranslationTask(
            embeddings, graph, anchor_links, non_matches, walks, settings, hardware
        )
    return _train(
        task.to(graph.device), graph, validation, settings.daea.translation, out, executor
    )


@contextmanager
def _seeded(random_seed: int) -> Iterator[None]:
    """Leaves the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(random_seed)
        yield


def _train(
    task: Task,
    graph: JointGraph,
    validation: np.ndarray,
    settings: LoopSettings,
    out: Embeddings,
    executor: Executor,
) -> dict[str, Any]:
    hardware = executor.hardware
    best: list[Tensor] = []

    def keep(embeddings: Tensor) -> None:
        best.clear()
        # On a GPU, writing them takes as long as the steps up to the next check.
        if all(executor.gather(hardware.has_gpu_room(embeddings.nbytes))):
            best.append(embeddings)
        else:
            _write(embeddings.__getitem__, graph, out, executor)

    with hardware.repeatable():
        record = train(task, graph, graph.numbered(validation), settings, keep)
    if best:
        _write(best[0].__getitem__, graph, out, executor)
    return record


def _write(
    embeddings_of: Callable[[Tensor], Tensor],
    graph: JointGraph,
    out: Embeddings,
    executor: Executor,
) -> None:
    sides = [(out.source, graph.sources), (out.target, graph.targets)]
    everyone = torch.arange(graph.entity_count, device=graph.device)
    width = embeddings_of(everyone[:1]).shape[1]

    def create() -> None:
        for matrix, side in sides:
            matrix.create((side.stop - side.start, width), "float32", _SHARD_ROWS)

    executor.once(create)
    for matrix, side in sides:
        for shard in matrix.shards()[dist.get_rank() :: dist.get_world_size()]:
            matrix.write(shard, embeddings_of(everyone[side][shard]).cpu().numpy())
