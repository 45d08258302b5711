"""Times DAEA's walks on one core, over the source graph of a benchmark."""

import argparse
import json
import time
from pathlib import Path

from dist_ea.config import Settings
from dist_ea.evaluation.protocol import Protocol
from dist_ea.features.walks import SHARD_ROWS, Terrain
from dist_ea.formats import dataset
from dist_ea.store import slices

_WALKS = 5_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a benchmark's folder")
    settings = Settings()
    problem = Protocol(dataset.read(parser.parse_args().dataset), settings).problem(1)
    terrain = Terrain.of(problem.source, problem.seeds[:, 0])
    choices = settings.daea.translation.walks
    terrain.walks(slice(0, 1), choices, key=0)  # compiles
    start = time.perf_counter()
    for shard in slices(_WALKS, SHARD_ROWS):
        terrain.walks(shard, choices, key=0)
    speed = _WALKS * choices.hops / (time.perf_counter() - start)
    print(json.dumps({"entities": len(terrain.starts), "steps_per_second": round(speed)}))


if __name__ == "__main__":
    main()
