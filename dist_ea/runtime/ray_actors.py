"""Work shared among Ray actors: one for each GPU, or else for each core."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from dist_ea.config import RuntimeSettings
from dist_ea.errors import InputError
from dist_ea.runtime.executor import Executor, Result, Shard
from dist_ea.runtime.hardware import Hardware, usable_cores, uses_gpu
from dist_ea.runtime.ray_cluster import connected


class RayExecutor(Executor):
    def __init__(self, settings: RuntimeSettings) -> None:
        super().__init__(settings)
        self._connection = ExitStack()

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware.claim(self.settings, threads=usable_cores())

    def close(self) -> None:
        self._connection.close()

    def _results(
        self, work: Callable[[Shard, Hardware], Result], shards: Sequence[Shard]
    ) -> Iterator[tuple[int, Result]]:
        # Actors last for one stage, so that their memory is free again for training.
        actors = self._start_actors(work, at_most=len(shards))
        import ray

        # An actor gets work only once it runs: on a busy cluster some may never be placed.
        waiting, left = {actor.start.remote(): actor for actor in actors}, len(shards)
        tasks = enumerate(shards)
        try:
            while left:
                [answer], _ = ray.wait(list(waiting))
                actor, result = waiting.pop(answer), ray.get(answer)
                if task := next(tasks, None):
                    waiting[actor.run.remote(*task)] = actor
                if result is not None:
                    left -= 1
                    yield result
        except ray.exceptions.RayActorError:
            raise InputError(
                "a Ray actor died, perhaps for lack of memory; run again to continue, "
                "with fewer --workers if it recurs"
            ) from None
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, InputError):
                raise error.cause from None
            raise
        finally:
            for actor in actors:
                ray.kill(actor)

    @cached_property
    def _resources(self) -> dict[str, float]:
        """Ray starts here, when first needed, so a rerun with nothing to do never pays for it."""
        cores = max(usable_cores(), self.settings.workers or 0)
        self._connection.enter_context(connected(str(self.settings.ray), cores))
        import ray

        return ray.cluster_resources()

    def _start_actors(self, work: Callable[..., Any], at_most: int) -> list[Any]:
        cores, gpus = int(self._resources.get("CPU", 0)), int(self._resources.get("GPU", 0))
        import ray

        on_gpu = uses_gpu(self.settings, gpus)
        places = min(gpus, cores) if on_gpu else cores
        count = self.settings.workers or places
        if not 0 < count <= places:
            raise InputError(f"--workers {count}: Ray has room for {places}")
        actor = ray.remote(num_cpus=1, num_gpus=int(on_gpu))(_Worker)
        count = min(count, at_most)
        threads = max(1, cores // count) if self.settings.ray == "local" else 1
        shared_work = ray.put(work)
        return [actor.remote(shared_work, self.settings, threads) for _ in range(count)]


class _Worker:
    def __init__(self, work: Callable[..., Any], settings: RuntimeSettings, threads: int) -> None:
        self._work = work
        self._settings = settings
        self._threads = threads

    def start(self) -> None:
        self._hardware = Hardware.claim(self._settings, self._threads)

    def run(self, index: int, shard: Any) -> tuple[int, Any]:
        return index, self._work(shard, self._hardware)
