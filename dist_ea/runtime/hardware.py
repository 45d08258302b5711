"""One worker's device, threads and precision."""

import ctypes
import os
import platform
from dataclasses import dataclass

import torch

from dist_ea.config import RuntimeSettings
from dist_ea.errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    threads: int
    fast_dtype: torch.dtype  # for dense products; all else stays in float32

    @classmethod
    def claim(cls, settings: RuntimeSettings, threads: int, gpu: int = 0) -> "Hardware":
        device = torch.device("cpu")
        if uses_gpu(settings, torch.cuda.device_count()):
            device = torch.device("cuda", gpu)
            torch.cuda.set_device(device)
        torch.set_num_threads(threads)
        _reuse_freed_memory()
        # oneDNN keeps a kernel for each of the last 1,024 shapes. Sampled batches never repeat a
        # shape, so that would come to gigabytes.
        for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(variable, "16")
        is_reduced = settings.precision == "auto" and _has_bfloat16(device)
        return cls(device, threads, torch.bfloat16 if is_reduced else torch.float32)

    def autocast(self) -> torch.autocast:
        is_reduced = self.fast_dtype != torch.float32
        return torch.autocast(self.device.type, torch.bfloat16, enabled=is_reduced)


def uses_gpu(settings: RuntimeSettings, gpus: int) -> bool:
    if settings.device == "cuda" and not gpus:
        raise InputError("--device cuda: no GPU was found")
    return settings.device != "cpu" and gpus > 0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def _reuse_freed_memory() -> None:
    """glibc maps each large tensor afresh, and the page faults cost more than the arithmetic."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**30)
