"""From a pair's features to its probability: judged alone first, and then against its rivals."""

import json
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from dist_ea.matching.competition import COMPETITION_WIDTH, competition
from dist_ea.matching.pairs import Features, Pairs
from dist_ea.store import slices

PRIOR = Path(__file__).with_name("prior.safetensors")
_WIDE, _NARROW = 128, 48
_ROWS_AT_ONCE = 4096


class Scorer(nn.Module):
    """No feature names a relation or an attribute, so one scorer serves any two graphs."""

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

    @classmethod
    def load(cls, path: Path = PRIOR) -> "Scorer":
        with safe_open(path, "pt") as file, torch.random.fork_rng(devices=[]):
            scorer = cls(json.loads(file.metadata()["features"]))
            scorer.load_state_dict({key: file.get_tensor(key) for key in file.keys()})  # noqa: SIM118
        return scorer

    def save(self, path: Path) -> None:
        save_file(self.state_dict(), path, {"features": json.dumps(self.names)})

    def table(self, features: Features, rows: slice | np.ndarray) -> Tensor:
        """Evidence that two graphs do not offer is zero."""
        count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        table = np.zeros((len(self.names), count), dtype=np.float32)
        for column, name in zip(table, self.names, strict=True):
            if (values := features.get(name)) is not None:
                column[:] = values[rows] if isinstance(values, np.ndarray) else values
        return torch.from_numpy(table).T

    def summarised(self, table: Tensor) -> Tensor:
        # Beyond the range that it was trained on, the network would only guess.
        return self.summary((table.clamp(self.low, self.high) - self.mean) / self.deviation)

    def verdict(self, summaries: Tensor, rivalry: Tensor) -> Tensor:
        correction = self.among_rivals(torch.cat([summaries, rivalry], 1))
        return (self.alone(summaries) + correction).squeeze(1)

    @torch.no_grad()
    def rivalry(self, pairs: Pairs, summaries: Tensor) -> Tensor:
        return torch.from_numpy(competition(pairs, self.alone(summaries).squeeze(1).numpy()))

    @torch.no_grad()
    def summaries(self, features: Features, count: int) -> Tensor:
        summaries = torch.empty(count, _NARROW)
        for rows in slices(count, _ROWS_AT_ONCE):
            summaries[rows] = self.summarised(self.table(features, rows))
        return summaries

    @torch.no_grad()
    def probabilities(self, pairs: Pairs, features: Features) -> np.ndarray:
        summaries, logits = self.summaries(features, len(pairs)), torch.empty(len(pairs))
        rivalry = self.rivalry(pairs, summaries)
        for rows in slices(len(pairs), _ROWS_AT_ONCE):
            logits[rows] = self.verdict(summaries[rows], rivalry[rows])
        assert logits.isfinite().all()
        return logits.sigmoid().numpy()
