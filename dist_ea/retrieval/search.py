"""Chooses between exact and partitioned search, and stores what they find."""

from functools import partial
from math import ceil
from typing import Any

from dist_ea.config import RetrievalSettings
from dist_ea.retrieval.exact import ExactSearch
from dist_ea.retrieval.filling import Output, Work, fill
from dist_ea.retrieval.partitioned import PartitionedIndex
from dist_ea.retrieval.partitions import is_partitioned
from dist_ea.retrieval.scan import queries_per_scan
from dist_ea.runtime.executor import Executor
from dist_ea.store import Embeddings, Neighbours
from dist_ea.store.stages import work_folder

_SHARD_ROWS = 4096


def retrieve(
    embeddings: Embeddings,
    out: Neighbours,
    count: int,
    settings: RetrievalSettings,
    executor: Executor,
) -> dict[str, Any]:
    """Returns the method and, for a partitioned search, its choices and its measured recall."""

    def search(work: Work, block_rows: int) -> None:
        shape, shards = (sources, count), block_rows // _SHARD_ROWS
        outputs = [
            Output(out.cosines, shape, "float32", _SHARD_ROWS, shards),
            Output(out.targets, shape, "int64", _SHARD_ROWS, shards),
        ]
        fill(outputs, work, executor, "Searching")

    sources, targets = embeddings.source.shape[0], embeddings.target.shape[0]
    count = min(count, targets)
    if not is_partitioned(sources, targets, settings, executor.hardware.device):
        search(ExactSearch(embeddings, _SHARD_ROWS, count, settings), _SHARD_ROWS)
        return {"method": "exact"}

    with executor.same_workers():
        folder = work_folder(out.folder)
        index = PartitionedIndex.build(embeddings, folder, count, settings, executor)
        workers = executor.worker_count
        most = queries_per_scan(sources, len(index.space), index.probes, settings, workers)
        block_rows = _SHARD_ROWS * ceil(most / _SHARD_ROWS)
        search(partial(index.search, block_rows), block_rows)
    return {"method": "partitioned"} | executor.once(lambda: index.record(out.cosines))
