"""Work in shards: on this process's threads, or on a crew that may be elsewhere."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import torch

from dist_ea.runtime.crew import Crew, Result, Shard, Threads
from dist_ea.store import slices

ROWS_AT_ONCE = 32_768


def shards_of(count: int, size: int | None = None) -> list[slice]:
    """At least one. They depend on `count` alone, and so no sum depends on who does the work."""
    return slices(count, size or ROWS_AT_ONCE) or [slice(0, 0)]


def on_crew(
    crew: Crew, work: Callable[[Shard], Result], shards: Sequence[Shard]
) -> Iterator[Result]:
    """Each shard gets one thread."""
    with one_thread():
        yield from crew.map(partial(_on_one_thread, work), shards)


def in_threads(work: Callable[[Shard], Result], shards: Sequence[Shard]) -> Iterator[Result]:
    """For work too light to send away. Within a shard, it starts no further threads."""
    threads = min(torch.get_num_threads(), len(shards))
    return on_crew(Threads(threads), work, shards) if threads > 1 else map(work, shards)


@contextmanager
def one_thread() -> Iterator[None]:
    """How torch rounds a sum depends on its number of threads."""
    threads = torch.get_num_threads()
    if threads > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if threads > 1:
            torch.set_num_threads(threads)


def _on_one_thread(work: Callable[[Shard], Result], shard: Shard) -> Result:
    with one_thread():
        return work(shard)
