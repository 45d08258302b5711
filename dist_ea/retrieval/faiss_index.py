"""Exact search with faiss, on this worker's GPU if both it and faiss have one."""

from functools import cache
from typing import Any

import faiss
import numpy as np

from dist_ea.runtime.hardware import Hardware


def has_gpu() -> bool:
    return hasattr(faiss, "StandardGpuResources") and faiss.get_num_gpus() > 0


class FaissIndex:
    def __init__(self, vectors: np.ndarray, hardware: Hardware) -> None:
        faiss.omp_set_num_threads(hardware.threads)
        self._index = faiss.IndexFlatIP(vectors.shape[1])
        if hardware.device.type == "cuda" and has_gpu():
            self._index = faiss.index_cpu_to_gpu(
                _gpu_resources(), hardware.device.index, self._index
            )
        self._index.add(vectors)

    def search(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        return self._index.search(queries, min(count, self._index.ntotal))


@cache
def _gpu_resources() -> Any:
    return faiss.StandardGpuResources()
