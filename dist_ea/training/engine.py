"""One data-parallel training step, through the DeepSpeed engine."""

import logging
import os
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from dist_ea.config import TrainingSettings
from dist_ea.errors import InputError
from dist_ea.features.joint import JointGraph
from dist_ea.features.sampling import Sampler
from dist_ea.models.base import GraphModel
from dist_ea.runtime.hardware import Hardware
from dist_ea.training.batches import Batch
from dist_ea.training.optimizer import LazyAdam
from dist_ea.training.ranks import joined, my_share


class Engine:
    def __init__(
        self, model: GraphModel, graph: JointGraph, settings: TrainingSettings, hardware: Hardware
    ) -> None:
        self._engine = _deepspeed_engine(
            _BatchLoss(model, graph, settings, hardware), settings, hardware.device
        )

    def backward(self, batch: Batch) -> None:
        """Leaves the gradient of the whole batch's mean loss on every rank."""
        self._engine.train()
        with torch.sparse.check_sparse_tensor_invariants(False):
            self._engine.backward(self._engine(batch))

    def update(self) -> None:
        self._engine.step()


class _BatchLoss(nn.Module):
    """Every rank is given the whole batch, embeds its share, and scores its share of the links."""

    def __init__(
        self, model: GraphModel, graph: JointGraph, settings: TrainingSettings, hardware: Hardware
    ) -> None:
        super().__init__()
        self._model = model
        self._hardware = hardware
        self._sampler = Sampler(graph, settings.sampling.neighbours, settings.sampling.attributes)

    def forward(self, batch: Batch) -> Tensor:
        count = len(batch.entities)
        mine = batch.entities[my_share(count)]
        subgraph = self._sampler.subgraph(mine, self._model.layer_count, batch.key)
        # In here, because the engine switches off any autocast that surrounds it.
        with self._hardware.autocast():
            embeddings = joined(self._model(subgraph), count)
            losses = self._model.losses(embeddings, batch.links[my_share(len(batch.links))])
        # DeepSpeed takes the mean over ranks, whose shares may differ in size.
        return losses.sum() * dist.get_world_size() / len(batch.links)


def _deepspeed_engine(model: nn.Module, settings: TrainingSettings, device: torch.device) -> Any:
    os.environ["DS_ACCELERATOR"] = device.type
    logging.getLogger("DeepSpeed").addFilter(_is_error)
    import deepspeed

    if (taken := deepspeed.get_accelerator().device_name()) != device.type:
        raise InputError(f"DeepSpeed already runs on {taken} in this program; start another")
    # Otherwise DeepSpeed probes for compilers, then spends a minute building a collective.
    deepspeed.ops.__compatible_ops__ = {"deepspeed_shm_comm": False}
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    optimizer = LazyAdam(
        [
            {"params": [p for p in model.parameters() if (p in tables) == is_table], "lr": rate}
            for is_table, rate in (
                (True, settings.embedding_learning_rate),
                (False, settings.learning_rate),
            )
        ]
    )
    config = {
        "train_micro_batch_size_per_gpu": settings.batch_size,
        "gradient_clipping": 0.0,
        # The only stage that takes sparse gradients.
        "zero_optimization": {"stage": 0},
    }
    return deepspeed.initialize(model=model, optimizer=optimizer, config=config)[0]


def _is_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR
