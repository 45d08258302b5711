"""One rank of `test_training.py`: takes a few steps, and saves the gradients and weights."""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from helpers import joint_of, quick_settings, twin_problem

from dist_ea.models.roadea import RoadEA
from dist_ea.runtime.hardware import Hardware
from dist_ea.training.batches import Batches
from dist_ea.training.engine import Engine
from dist_ea.training.inference import embed_all

CHOICES = {
    "runtime.precision": "float32",
    # 30 seeds in batches of 3: with four ranks, one has no link.
    "training.batch_size": 3,
    "training.sampling.neighbours": 3,
    "training.sampling.attributes": 2,
    "training.sampling.random_negatives": 9,
}


def main(folder, rank, size, device):
    os.environ |= {
        "LOCAL_RANK": str(rank),
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    settings = quick_settings(CHOICES | {"runtime.device": device})
    hardware = Hardware.claim(settings.runtime, threads=1, gpu=rank)
    backend = "nccl" if device == "cuda" else "gloo"
    dist.init_process_group(backend, f"file://{folder}/meeting", rank=rank, world_size=size)
    problem = twin_problem()
    graph = joint_of(problem, hardware.device)
    torch.manual_seed(0)
    model = RoadEA(graph, graph.numbered(problem.seeds), settings.roadea).to(hardware.device)
    engine = Engine(model, graph, settings.training, hardware)
    batches = Batches(graph, graph.numbered(problem.seeds), settings.training, random_seed=0)
    batches.mine_rivals(embed_all(model, graph), range(3), torch.float32)
    saved = {"before": {name: p.detach().clone() for name, p in model.named_parameters()}}
    for step in range(3):
        engine.backward(batches.at(step))
        gradients = {name: p.grad.to_dense().clone() for name, p in model.named_parameters()}
        saved.setdefault("gradients", gradients)
        engine.update()
    saved |= {"after": model.state_dict(), "embeddings": embed_all(model, graph)}
    torch.save(saved, Path(folder, f"{rank}.pt"))
    # A gloo thread that still holds a tensor when Python exits aborts the process.
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
