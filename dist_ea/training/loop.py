"""Training with early stopping on the validation links' mean reciprocal rank."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch.distributed as dist
from torch import Tensor

from dist_ea.config import LoopSettings
from dist_ea.errors import InputError
from dist_ea.evaluation.ranks import partner_ranks
from dist_ea.features.joint import JointGraph
from dist_ea.runtime.memory import trim_heap
from dist_ea.terminal import progress
from dist_ea.training.engine import Engine
from dist_ea.training.ranks import joined, my_share
from dist_ea.training.task import Task


@dataclass
class EarlyStopping:
    settings: LoopSettings
    scores: list[float] = field(default_factory=list)

    @property
    def is_at_best(self) -> bool:
        """Few validation links often tie, and then the later check has learned more."""
        return self.scores[-1] >= max(self.scores)

    @property
    def has_stalled(self) -> bool:
        patience = self.settings.patience
        earlier, recent = self.scores[:-patience], self.scores[-patience:]
        return bool(earlier) and max(recent) <= max(earlier) + self.settings.min_gain


def train(
    task: Task,
    graph: JointGraph,
    validation: Tensor,
    settings: LoopSettings,
    keep: Callable[[Tensor], None],
) -> dict[str, Any]:
    """Hands all entities' embeddings to `keep` whenever they are the best so far."""
    engine = Engine(task, graph.device)
    stopping = EarlyStopping(settings)
    step, checks, start = 0, [], time.perf_counter()
    with progress("Training (stops early)", task.last_step) as advance:
        while True:
            # Steps and checks need blocks of other sizes, so neither can use what the other freed.
            trim_heap()
            embeddings = task.embeddings()
            trim_heap()
            check = _validate(embeddings, validation, graph)
            checks.append({"step": step, "seconds": round(time.perf_counter() - start, 2), **check})
            advance(0, f"validation MRR {check['mrr']:.3f}")
            stopping.scores.append(check["mrr"])
            if stopping.is_at_best:
                keep(embeddings)
                best = checks[-1]
            steps = range(step, min(step + settings.steps_per_check, task.last_step))
            if stopping.has_stalled or not steps:
                break
            task.prepare(embeddings, steps)
            del embeddings
            trim_heap()
            for step in steps:
                engine.backward(step)
                engine.update()
                advance()
            step = steps.stop
    epochs = step / task.steps_per_epoch
    return {
        "ranks": dist.get_world_size(),
        "validation_links": len(validation),
        "epochs": round(epochs, 1),
        "seconds_per_epoch": round((time.perf_counter() - start) / epochs, 3),
        "best": best,
        "checks": checks,
    }


def _validate(embeddings: Tensor, links: Tensor, graph: JointGraph) -> dict[str, float]:
    if not embeddings.sum().isfinite():
        raise InputError("training diverged; lower the learning rates")
    mine = links[my_share(len(links))]
    ranks = partner_ranks(
        embeddings[mine[:, 0]], embeddings[mine[:, 1]], [embeddings[graph.targets]]
    )
    ranks = joined(ranks, len(links)).double()
    return {"mrr": (1 / ranks).mean().item(), "hits_at_1": (ranks == 1).double().mean().item()}
