"""A task's best embeddings, in Zarr."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from dist_ea.config import LoopSettings
from dist_ea.features.joint import JointGraph
from dist_ea.runtime.executor import Executor
from dist_ea.store import Embeddings
from dist_ea.training.loop import train
from dist_ea.training.task import Task

_SHARD_ROWS = 8192


def train_into(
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
            write_embeddings(embeddings.__getitem__, graph, out, executor)

    with hardware.repeatable():
        record = train(task, graph, graph.numbered(validation), settings, keep)
    if best:
        write_embeddings(best[0].__getitem__, graph, out, executor)
    return record


def write_embeddings(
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
