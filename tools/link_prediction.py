"""TransE on rows of (head, relation, tail), and the filtered ranks of edges that it did not see."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.nn.kge import TransE

_QUERIES_AT_ONCE = 256
_TIE = 1e-6


@dataclass(frozen=True)
class Training:
    epochs: int = 120
    # Not a batch size, so that a graph takes as many steps alone as joined to another.
    batches_per_epoch: int = 16
    width: int = 64
    margin: float = 0.7
    learning_rate: float = 0.02


def train(edges: np.ndarray, node_count: int, training: Training, random_seed: int) -> TransE:
    torch.manual_seed(random_seed)
    rows = torch.from_numpy(edges).long()
    model = TransE(node_count, int(rows[:, 1].max()) + 1, training.width, training.margin, p_norm=2)
    optimizer = torch.optim.Adam(model.parameters(), training.learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, training.epochs)
    for _ in range(training.epochs):
        for batch in rows[torch.randperm(len(rows))].chunk(training.batches_per_epoch):
            optimizer.zero_grad()
            model.loss(*batch.T).backward()
            optimizer.step()
        schedule.step()
    return model


@torch.no_grad()
def filtered_ranks(
    model: TransE, nodes: np.ndarray, asked: np.ndarray, true_edges: np.ndarray
) -> np.ndarray:
    """The rank of each asked edge's tail, then of each head, behind all that it ties with.

    The edges are between the candidates, and `nodes` holds each candidate's node in the model.
    The library's own test ranks only tails, unfiltered, among all nodes.
    """
    entities = functional.normalize(model.node_emb.weight[nodes])
    relations = model.rel_emb.weight
    tails = _tail_ranks(entities, relations, asked, true_edges)
    heads = _tail_ranks(entities, -relations, asked[:, ::-1], true_edges[:, ::-1])
    return np.concatenate([tails, heads])


def _tail_ranks(
    entities: Tensor, relations: Tensor, asked: np.ndarray, true_edges: np.ndarray
) -> np.ndarray:
    true_tails = defaultdict(list)
    for head, relation, tail in true_edges.tolist():
        true_tails[head, relation].append(tail)
    ranks = []
    for batch in torch.tensor(asked.tolist()).split(_QUERIES_AT_ONCE):
        # Among unit vectors, the nearest has the largest product.
        scores = (entities[batch[:, 0]] + relations[batch[:, 1]]) @ entities.T
        is_behind = (scores < scores.gather(1, batch[:, 2:]) - _TIE).numpy()
        for row, (head, relation, _) in zip(is_behind, batch.tolist(), strict=True):
            row[true_tails[head, relation]] = True
            ranks.append(1 + len(row) - np.count_nonzero(row))
    return np.array(ranks)
