"""Helpers for a stage that one process leads, and that has many short jobs to hand out."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeVar

Shard = TypeVar("Shard")
Result = TypeVar("Result")


class Crew(Protocol):
    def map(self, work: Callable[[Shard], Result], shards: Sequence[Shard]) -> Iterator[Result]:
        """In the shards' order. `work` may be sent away once a call, and must not change itself."""


@dataclass(frozen=True)
class Threads:
    count: int = 1

    def map(self, work: Callable[[Shard], Result], shards: Sequence[Shard]) -> Iterator[Result]:
        # The pool's own map would run ahead, and hold every result at once.
        running: deque[Future[Result]] = deque()
        with ThreadPoolExecutor(self.count) as pool:
            for shard in shards:
                running.append(pool.submit(work, shard))
                if len(running) > self.count:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
