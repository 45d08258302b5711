"""Training with early stopping on the validation links' mean reciprocal rank."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch.distributed as dist
from torch import Tensor

from dist_ea.config import Settings, TrainingSettings
from dist_ea.errors import InputError
from dist_ea.evaluation.ranks import partner_ranks
from dist_ea.features.joint import JointGraph
from dist_ea.graph import Problem
from dist_ea.models.base import GraphModel
from dist_ea.runtime.hardware import Hardware
from dist_ea.terminal import progress
from dist_ea.training.batches import Batches
from dist_ea.training.engine import Engine
from dist_ea.training.inference import embed_all
from dist_ea.training.ranks import joined, my_share

HELD_OUT_SHARE = 0.1


def split_links(problem: Problem, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The links to train on, and those to stop by."""
    random = np.random.default_rng(settings.random_seed)
    limit = settings.training.validation_limit
    if len(problem.validation):
        return problem.seeds, random.permutation(problem.validation)[:limit]
    seeds = random.permutation(problem.seeds)
    held_out = min(limit, max(1, round(HELD_OUT_SHARE * len(seeds))))
    return seeds[held_out:], seeds[:held_out]


@dataclass
class EarlyStopping:
    settings: TrainingSettings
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
    model: GraphModel,
    graph: JointGraph,
    seeds: Tensor,
    validation: Tensor,
    settings: Settings,
    hardware: Hardware,
    keep: Callable[[Tensor], None],
) -> dict[str, Any]:
    """Hands all entities' embeddings to `keep` whenever they are the best so far."""
    training = settings.training
    engine = Engine(model, graph, training, hardware)
    batches = Batches(graph, seeds, training, settings.random_seed)
    stopping = EarlyStopping(training)
    last_step = training.max_epochs * batches.per_epoch
    step, checks, start = 0, [], time.perf_counter()
    with progress("Training (stops early)", last_step) as advance:
        while True:
            embeddings = embed_all(model, graph)
            check = _validate(embeddings, validation, graph)
            checks.append({"step": step, "seconds": round(time.perf_counter() - start, 2), **check})
            advance(0, f"validation MRR {check['mrr']:.3f}")
            stopping.scores.append(check["mrr"])
            if stopping.is_at_best:
                keep(embeddings)
                best = checks[-1]
            steps = range(step, min(step + training.steps_per_check, last_step))
            if stopping.has_stalled or not steps:
                break
            batches.mine_rivals(embeddings, steps, hardware.fast_dtype)
            del embeddings
            for step in steps:
                engine.backward(batches.at(step))
                engine.update()
                advance()
            step = steps.stop
    epochs = step / batches.per_epoch
    return {
        "ranks": dist.get_world_size(),
        "training_links": len(seeds),
        "validation_links": len(validation),
        "epochs": round(epochs, 1),
        "seconds_per_epoch": round((time.perf_counter() - start) / epochs, 3),
        "best": best,
        "checks": checks,
    }


def _validate(embeddings: Tensor, links: Tensor, graph: JointGraph) -> dict[str, float]:
    if not embeddings.sum().isfinite():
        raise InputError("training diverged; lower the learning rates under `training`")
    mine = links[my_share(len(links))]
    ranks = partner_ranks(
        embeddings[mine[:, 0]], embeddings[mine[:, 1]], [embeddings[graph.targets]]
    )
    ranks = joined(ranks, len(links)).double()
    return {"mrr": (1 / ranks).mean().item(), "hits_at_1": (ranks == 1).double().mean().item()}
