"""torch's process group. DeepSpeed keeps hold of the first, so it lasts as long as the process."""

import atexit
import os
import sys

import torch
import torch.distributed as dist

from dist_ea.terminal import is_under_torchrun


def join_process_group(device: torch.device) -> None:
    """That of torchrun's ranks, or else a group of one, which needs no meeting place."""
    if dist.is_initialized():
        return
    backend = "nccl" if device.type == "cuda" else "gloo"
    if not is_under_torchrun() or os.environ["LOCAL_WORLD_SIZE"] == os.environ["WORLD_SIZE"]:
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(variable, "lo0" if sys.platform == "darwin" else "lo")
    if is_under_torchrun():
        dist.init_process_group(backend)
    else:
        # Without this, DeepSpeed looks for MPI.
        os.environ["LOCAL_RANK"] = str(device.index or 0)
        dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
    atexit.register(_leave)


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()
