"""A stage's time and peak memory."""

import threading
import time
from contextlib import suppress

import psutil

_SECONDS_BETWEEN_SAMPLES = 0.2


class Meter:
    """Samples the resident memory of this process and its children, such as a private Ray."""

    def __enter__(self) -> "Meter":
        self.peak_bytes = 0
        self._start = time.perf_counter()
        self._has_ended = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = time.perf_counter() - self._start
        self._has_ended.set()
        self._watcher.join()
        self._sample()

    def _watch(self) -> None:
        while not self._has_ended.wait(_SECONDS_BETWEEN_SAMPLES):
            self._sample()

    def _sample(self) -> None:
        total = 0
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_info().rss
        self.peak_bytes = max(self.peak_bytes, total)
