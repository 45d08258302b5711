"""From a pair's features to its probability: judged alone first, and then against its rivals."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from scipy.special import expit
from torch import Tensor, nn

from dist_ea.matching.competition import COMPETITION_WIDTH, competition
from dist_ea.matching.pair_features import Chosen, Features, read
from dist_ea.matching.pairs import Pairs
from dist_ea.matching.sharing import on_crew, shards_of
from dist_ea.runtime.crew import Crew

PRIOR = Path(__file__).with_name("prior.safetensors")
_WIDE, _NARROW = 128, 48
_ROWS_IN_CACHE = 1024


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

    def table(self, features: Features, rows: Chosen) -> Tensor:
        """Evidence that two graphs do not offer is zero."""
        count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        table = np.zeros((len(self.names), count), dtype=np.float32)
        for column, name in zip(table, self.names, strict=True):
            if (values := features.get(name)) is not None:
                column[:] = read(values, rows)
        return torch.from_numpy(table).T

    def summarised(self, table: Tensor) -> Tensor:
        # Beyond the range that it was trained on, the network would only guess.
        return self.summary((table.clamp(self.low, self.high) - self.mean) / self.deviation)

    def verdict(self, summaries: Tensor, rivalry: Tensor) -> Tensor:
        correction = self.among_rivals(torch.cat([summaries, rivalry], 1))
        return (self.alone(summaries) + correction).squeeze(1)

    def judged(self, pairs: Pairs, features: Features, crew: Crew) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's probability, and its `competition`."""

        def logits(rivalry: np.ndarray | None) -> np.ndarray:
            work = partial(self._logits, features, rivalry)
            return np.concatenate(list(on_crew(crew, work, shards_of(len(pairs)))))

        # The summaries are worked out twice, since they would take more room than the features.
        rivalry = competition(pairs, logits(None))
        verdicts = logits(rivalry)
        assert np.isfinite(verdicts).all()
        return expit(verdicts), rivalry

    @torch.no_grad()
    def _logits(self, features: Features, rivalry: np.ndarray | None, shard: slice) -> np.ndarray:
        table = self.table(features, shard)
        logits = torch.empty(len(table))
        for rows in shards_of(len(table), _ROWS_IN_CACHE):
            summaries = self.summarised(table[rows])
            if rivalry is None:
                logits[rows] = self.alone(summaries).squeeze(1)
            else:
                logits[rows] = self.verdict(summaries, torch.tensor(rivalry[shard][rows]))
        return logits.numpy()
