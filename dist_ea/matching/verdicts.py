"""What the collective matcher found, kept so that another threshold needs no new search."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from dist_ea.matching.alignment import ScoredPairs
from dist_ea.store import read_table, write_table

_MOST_PER_SOURCE, _WORTH_KEEPING = 16, 0.01


@dataclass(frozen=True)
class Verdicts:
    folder: Path

    def write(self, weighed: ScoredPairs, schema: pa.Table) -> None:
        kept = weighed.where(
            (weighed.places() <= _MOST_PER_SOURCE) | (weighed.confidences >= _WORTH_KEEPING)
        )
        for name, table in (("pairs", pa.table(vars(kept))), ("schema", schema)):
            write_table(self.folder / f"{name}.parquet", table)

    def pairs(self) -> ScoredPairs:
        return ScoredPairs(*map(np.asarray, self._table("pairs").columns))

    def schema(self) -> pa.Table:
        return self._table("schema")

    def _table(self, name: str) -> pa.Table:
        return read_table(self.folder / f"{name}.parquet")
