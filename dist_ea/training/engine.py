"""One data-parallel training step, through the DeepSpeed engine."""

import logging
import os
from typing import Any

import torch
import torch.distributed as dist

from dist_ea.errors import InputError
from dist_ea.training.optimizer import LazyAdam
from dist_ea.training.task import Task


class Engine:
    def __init__(self, task: Task, device: torch.device) -> None:
        self.optimizer = LazyAdam(task.parameter_groups())
        self._engine = _deepspeed_engine(task, self.optimizer, device)

    def backward(self, step: int) -> None:
        """Leaves the gradient of the step's whole loss on every rank."""
        self._engine.train()
        with torch.sparse.check_sparse_tensor_invariants(False):
            # DeepSpeed takes the mean over ranks, and the loss is their sum.
            self._engine.backward(self._engine(step) * dist.get_world_size())

    def update(self) -> None:
        self._engine.step()


def _deepspeed_engine(task: Task, optimizer: LazyAdam, device: torch.device) -> Any:
    os.environ["DS_ACCELERATOR"] = device.type
    logging.getLogger("DeepSpeed").addFilter(_is_error)
    import deepspeed

    if (taken := deepspeed.get_accelerator().device_name()) != device.type:
        raise InputError(f"DeepSpeed already runs on {taken} in this program; start another")
    # Otherwise DeepSpeed probes for compilers, then spends a minute building a collective.
    deepspeed.ops.__compatible_ops__ = {"deepspeed_shm_comm": False}
    config = {
        # Required, though a task draws its own batches.
        "train_micro_batch_size_per_gpu": 1,
        "gradient_clipping": 0.0,
        # The only stage that takes sparse gradients.
        "zero_optimization": {"stage": 0},
    }
    return deepspeed.initialize(model=task, optimizer=optimizer, config=config)[0]


def _is_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR
