"""Holds `ray up` until the workers have joined, or the first run would use the head alone."""

import sys
import time
from pathlib import Path

import ray
import yaml

MINUTES = 30

if __name__ == "__main__":
    cluster = yaml.safe_load(Path("~/ray_bootstrap_config.yaml").expanduser().read_text())
    workers = sum(kind.get("min_workers", 0) for kind in cluster["available_node_types"].values())
    print(
        f"Waiting for {workers} worker(s). Their setup is in /tmp/ray/session_latest/logs/monitor.*"
    )
    ray.init(address="auto", logging_level="error")
    deadline = time.monotonic() + 60 * MINUTES
    while (joined := sum(node["Alive"] for node in ray.nodes()) - 1) < workers:
        if time.monotonic() > deadline:
            sys.exit(f"Error: {joined} of {workers} workers joined in {MINUTES} minutes")
        time.sleep(1)
