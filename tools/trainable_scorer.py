"""The scorer as a torch module, for training the one that ships. Each row is a pair."""

import json
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from dist_ea.matching.competition import COMPETITION_WIDTH
from dist_ea.matching.pair_features import Features, read

_WIDE, _NARROW = 128, 48


class TrainableScorer(nn.Module):
    low: Tensor
    high: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, names: list[str]) -> None:
        super().__init__()
        self.names = names
        for statistic in ("low", "high", "mean", "deviation"):
            self.register_buffer(statistic, torch.ones(len(names)))
        self.summary = nn.Sequential(
            nn.Linear(len(names), _WIDE), nn.SiLU(), nn.Linear(_WIDE, _NARROW), nn.SiLU()
        )
        self.alone = nn.Linear(_NARROW, 1)
        self.among_rivals = nn.Sequential(
            nn.Linear(_NARROW + COMPETITION_WIDTH, _NARROW), nn.SiLU(), nn.Linear(_NARROW, 1)
        )

    def save(self, path: Path) -> None:
        save_file(self.state_dict(), path, {"features": json.dumps(self.names)})

    def summarised(self, table: Tensor) -> Tensor:
        return self.summary((table.clamp(self.low, self.high) - self.mean) / self.deviation)

    def verdict(self, summaries: Tensor, rivalry: Tensor) -> Tensor:
        correction = self.among_rivals(torch.cat([summaries, rivalry], 1))
        return (self.alone(summaries) + correction).squeeze(1)


def table_of(features: Features, names: list[str], rows: np.ndarray) -> np.ndarray:
    columns = (read(features.get(name, 0.0), rows) for name in names)
    return np.stack([np.broadcast_to(column, len(rows)) for column in columns], axis=1)
