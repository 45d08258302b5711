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


def summed(part: Tensor) -> Tensor:
    """In place, over all ranks."""
    dist.all_reduce(part)
    return part


def _share(count: int, rank: int) -> slice:
    size = dist.get_world_size()
    return slice(count * rank // size, count * (rank + 1) // size)


class _Join(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, count: int) -> Tensor:
        whole = rows.new_empty(count, *rows.shape[1:])
        for rank in range(dist.get_world_size()):
            # In place and a share at a time, since gloo's all-gather holds a second copy of it all.
            share = whole[_share(count, rank)]
            if rank == dist.get_rank():
                share.copy_(rows)
            if len(share):
                dist.broadcast(share, rank)
        return whole

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        total = summed(gradients[0].clone(memory_format=torch.contiguous_format))
        return total[my_share(len(total))], None
