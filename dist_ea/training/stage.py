"""From the graphs and their value vectors to each side's embeddings in Zarr."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from dist_ea.config import Settings
from dist_ea.features.joint import JointGraph
from dist_ea.features.sampling import Sampler
from dist_ea.graph import Problem
from dist_ea.models.roadea import RoadEA
from dist_ea.models.value_mean import mean_of_values
from dist_ea.runtime.executor import Executor
from dist_ea.runtime.process_group import join_process_group
from dist_ea.store import Embeddings
from dist_ea.training.loop import split_links, train

_SHARD_ROWS = 8192


def embed(
    problem: Problem,
    value_vectors: np.ndarray | None,
    out: Embeddings,
    settings: Settings,
    executor: Executor,
) -> dict[str, Any]:
    hardware = executor.hardware
    graph = JointGraph.of(problem, value_vectors, hardware.device)
    del value_vectors
    join_process_group(hardware.device)
    if settings.model == "none":
        sampler = Sampler(graph)
        _write(lambda entities: mean_of_values(sampler.inputs(entities)), graph, out, executor)
        return {}
    seeds, validation = map(graph.numbered, split_links(problem, settings))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.random_seed)
        model = RoadEA(graph, seeds, settings.roadea).to(hardware.device)
    best: list[Tensor] = []

    def keep(embeddings: Tensor) -> None:
        best.clear()
        # On a GPU, writing them takes as long as the steps up to the next check.
        if all(executor.gather(hardware.has_gpu_room(embeddings.nbytes))):
            best.append(embeddings)
        else:
            _write(embeddings.__getitem__, graph, out, executor)

    with hardware.repeatable():
        record = train(model, graph, seeds, validation, settings, hardware, keep)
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
