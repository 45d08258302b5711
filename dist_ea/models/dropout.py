"""Dropout that is chosen by entity, so that it does not depend on how a batch is split."""

import torch
from torch import Tensor, nn

_MASKS = 1024


class EntityDropout(nn.Module):
    def __init__(self, share: float, width: int, device: torch.device) -> None:
        super().__init__()
        self._masks = ((torch.rand(_MASKS, width) >= share) / (1 - share)).to(device)

    def forward(self, states: Tensor, noise: Tensor) -> Tensor:
        return states * self._masks.index_select(0, noise % _MASKS) if self.training else states
