"""What the training loop needs of whatever it trains."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn


class Task(nn.Module, ABC):
    steps_per_epoch: int
    last_step: int

    @abstractmethod
    def parameter_groups(self) -> list[dict[str, Any]]:
        """For the optimiser: `params`, and their `lr`."""

    @abstractmethod
    def embeddings(self) -> Tensor:
        """Of all entities of the joint graph, the same on every rank."""

    def prepare(self, embeddings: Tensor, steps: range) -> None:
        """Given the latest check's embeddings, before the steps up to the next."""

    @abstractmethod
    def forward(self, step: int) -> Tensor:
        """This rank's part of the step's loss. The parts of all ranks add up to it."""


@contextmanager
def seeded(random_seed: int) -> Iterator[None]:
    """For building a task, alike on every rank. Leaves the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(random_seed)
        yield
