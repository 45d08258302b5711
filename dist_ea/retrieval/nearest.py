"""Search among vectors that are in memory: exact when they are few, and else partitioned."""

import torch
from torch import Tensor

from dist_ea.config import RetrievalSettings
from dist_ea.retrieval.partitions import (
    HOMES,
    TRIAL_QUERIES,
    Partitions,
    enough_probes,
    is_partitioned,
    partition_count,
    sampled_rows,
    training_rows,
)
from dist_ea.retrieval.scan import Scan, queries_per_scan
from dist_ea.retrieval.torch_index import top_products

_DEFAULTS = RetrievalSettings()


@torch.no_grad()
def nearest(
    queries: Tensor,
    vectors: Tensor,
    count: int,
    fast_dtype: torch.dtype = torch.float32,
    settings: RetrievalSettings = _DEFAULTS,
) -> tuple[Tensor, Tensor]:
    """Each query's largest inner products in float32, at most `count`, and their rows.

    The partitions suit vectors of one length, and zeros. `fast_dtype` is the hardware's.
    """
    sizes = len(queries), len(vectors)
    with torch.autocast(queries.device.type, enabled=False):
        if not is_partitioned(*sizes, settings, queries.device):
            return top_products(queries, vectors, count, torch.float32)
        wanted = partition_count(*sizes)
        trial = queries[sampled_rows(len(queries), TRIAL_QUERIES)]
        training = training_rows(len(vectors), wanted)
        partitions = Partitions.fit(trial, vectors[training], wanted, fast_dtype)
        answers = top_products(trial, vectors, 1, torch.float32)[1][:, 0]
        needed = partitions.probes_needed(trial, vectors[answers])
        probes = enough_probes(needed, settings.recall, len(partitions))
        homes, order = partitions.homes(vectors).flatten().sort(stable=True)
        shards = [part.split(settings.shard_size) for part in (order // HOMES, homes)]
        found = []
        for block in queries.split(queries_per_scan(len(partitions), probes, settings)):
            scan = Scan(block, partitions, probes, vectors[:count])
            for rows, their_homes in zip(*shards, strict=True):
                scan.add(vectors.index_select(0, rows), rows, their_homes)
            found.append((scan.products, scan.rows))
    return torch.cat([best for best, _ in found]), torch.cat([rows for _, rows in found])
