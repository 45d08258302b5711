"""How the ranks that train together split and rejoin rows."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


def my_share(count: int) -> slice:
    return _share(count, dist.get_rank())


def joined(rows: Tensor, count: int) -> Tensor:
    """All `count` rows, from each rank's share of them. Gradients flow back to their rank."""
    return rows if dist.get_world_size() == 1 else _Join.apply(rows, count)


def completed(whole: Tensor) -> Tensor:
    """Fills in the other ranks' shares of the rows. Gloo's all-gather would hold a second copy."""
    for rank in range(dist.get_world_size()):
        if dist.get_world_size() > 1 and len(share := whole[_share(len(whole), rank)]):
            dist.broadcast(share, rank)
    return whole


def from_first_rank(tensor: Tensor) -> None:
    if dist.get_world_size() > 1:
        dist.broadcast(tensor, 0)


def summed(part: Tensor) -> Tensor:
    """In place, over all ranks."""
    if dist.get_world_size() > 1:
        dist.all_reduce(part)
    return part


def _share(count: int, rank: int) -> slice:
    size = dist.get_world_size()
    return slice(count * rank // size, count * (rank + 1) // size)


class _Join(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, count: int) -> Tensor:
        whole = rows.new_empty(count, *rows.shape[1:])
        whole[my_share(count)] = rows
        return completed(whole)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        total = summed(gradients[0].clone(memory_format=torch.contiguous_format))
        return total[my_share(len(total))], None
