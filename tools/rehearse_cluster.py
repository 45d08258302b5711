"""Follows docs/cluster.md on a laptop, a head and a worker that are namespaces of this machine.

    sudo .venv/bin/python tools/rehearse_cluster.py

The machines take the addresses and the account in cluster.yaml, which is used unchanged.
They cannot download, so they borrow this Python's packages and the default encoder.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from ipaddress import ip_interface
from pathlib import Path

import yaml
from huggingface_hub import constants, try_to_load_from_cache
from private_machines import HIDDEN, HOME, Machine, isolate

import dist_ea
from dist_ea.config import Settings

ROOT = Path(__file__).resolve().parent.parent
CHECKOUT, SHARED, MODELS = Path("/mnt/checkout"), Path("/mnt/shared"), Path("/mnt/models")
VENV = HOME / "dist-ea-cluster/venv"
PROGRAMS = [
    "/usr/sbin/sshd",
    "ssh",
    "ssh-keygen",
    "rsync",
    "ip",
    "ss",
    "pgrep",
    "unshare",
    "nsenter",
]
SECONDS_PER_COMMAND = 1800
PAIR = f"{SHARED}/pair/source.nt {SHARED}/pair/target.nt --seeds {SHARED}/pair/seeds.tsv"
SUBMIT = "ray submit cluster.yaml launch/train.py"
SHORT = "--set training.max_epochs=10"
PROFILE = f"""
export PATH={Path(sys.executable).parent}:/usr/bin:/bin:/usr/sbin:/sbin LANG=C.UTF-8
export HF_HUB_CACHE={MODELS} HF_HUB_OFFLINE=1 AWS_EC2_METADATA_DISABLED=true
export PIP_CONFIG_FILE=/dev/null PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0
export RAY_OVERRIDE_RESOURCES='{{"CPU": 1, "GPU": 0}}'
"""


class Rehearsal:
    def __init__(self, folder: Path) -> None:
        cluster = yaml.safe_load((ROOT / "cluster.yaml").read_text())
        provider, account = cluster["provider"], cluster["auth"]
        free_address = str(ip_interface(f"{provider['head_ip']}/24").network[1])
        self.laptop = Machine("laptop", free_address, folder / "laptop")
        self.head = Machine("head", provider["head_ip"], folder / "head")
        self.worker = Machine("worker", provider["worker_ips"][0], folder / "worker")
        self.nodes = {self.head.address, self.worker.address}
        self.shared = folder / "shared"
        dist_ea.generate(entities=1000, out=self.shared / "pair")

        key = folder / "key"
        subprocess.run(["ssh-keygen", "-q", "-ted25519", "-N", "", "-f", key], check=True)
        self.laptop.write(HOME / account["ssh_private_key"][2:], key.read_text(), 0o600)
        self.laptop.write(HOME / ".profile", f"{PROFILE}cd {CHECKOUT}\n")
        self.laptop.boot(account["ssh_user"], key, {CHECKOUT: ROOT})
        for node in (self.head, self.worker):
            node.write(HOME / ".profile", PROFILE)
            lend_packages(node)
            mounts = {SHARED: self.shared, MODELS: Path(constants.HF_HUB_CACHE)}
            node.boot(account["ssh_user"], key, mounts)

    def up(self) -> None:
        run(self.laptop, "ray up --yes cluster.yaml")
        listed = run(self.laptop, "ray exec cluster.yaml 'ray list nodes --format yaml'")
        check(set(re.findall(r"node_ip: (\S+)", listed)) == self.nodes, "both nodes joined")
        check(listed.count("state: ALIVE") == 2, "both are alive")

    def privacy(self) -> None:
        log = run(self.head, "cat /tmp/ray/session_latest/logs/dashboard.log")
        check("Usage reporting is disabled" in log, "Ray collects no statistics")
        sockets = run(self.head, "ss -ltn")
        check(re.findall(r"(\S+):8265 ", sockets) == ["127.0.0.1"], "the dashboard is on loopback")
        status = f"RAY_AUTH_TOKEN=mistyped ray status --address {self.head.address}:6379"
        said = run(self.worker, status, succeeds=False)
        check("InvalidAuthToken" in said, "a wrong token is refused")

    def example(self) -> None:
        printed = re.findall(r'"f1": ([\d.]+)', run(self.laptop, SUBMIT))
        check(len(printed) == 1 and float(printed[0]) >= 0.9, f"the example prints F1 {printed}")
        self.check_both_worked("example", "train")

    def own_graphs(self) -> None:
        run(self.laptop, f"{SUBMIT} -- {PAIR} --out {SHARED}/own {SHORT}")
        self.check_score("own")
        self.check_both_worked("own", "encode", "train")

    def job(self) -> None:
        tunnel = self.laptop.start("ray dashboard cluster.yaml")
        run(self.laptop, "until ss -ltn | grep -q :8265; do sleep 1; done")
        run(
            self.laptop,
            "ray job submit --address http://127.0.0.1:8265 --working-dir launch"
            f" -- python train.py {PAIR} --out {SHARED}/job {SHORT} --encoder none",
        )
        check(tunnel.poll() is None, "the job went through the tunnel")
        self.check_score("job")
        self.check_both_worked("job", "train")

    def address(self) -> None:
        align = f"{VENV}/bin/dist-ea align {PAIR} --ray {self.head.address}:6379"
        run(self.worker, f"{align} --out {SHARED}/address --model roadea {SHORT} --encoder none")
        self.check_score("address")
        self.check_both_worked("address", "train")

    def unshared_folder(self) -> None:
        said = run(self.laptop, f"{SUBMIT} -- {PAIR} --out /tmp/unshared", succeeds=False)
        refusal = (
            f"Error: /tmp/unshared: the worker on {self.worker.address} cannot see this folder"
        )
        check(refusal in said and "Traceback" not in said, "one message names the worker")
        check(not self.head.path(Path("/tmp/unshared")).exists(), "nothing was written")

    def down(self) -> None:
        run(self.laptop, "ray down --yes cluster.yaml")
        for node in (self.head, self.worker):
            run(node, "while pgrep -x 'raylet|gcs_server'; do sleep 1; done")

    def check_score(self, name: str) -> None:
        f1 = dist_ea.evaluate(self.shared / name, self.shared / "pair/gold.tsv")["f1"]
        check(f1 >= 0.8, f"F1 is {f1:.3f}")

    def check_both_worked(self, name: str, *stages: str) -> None:
        records = json.loads((self.shared / name / "run.json").read_text())["stages"]
        for stage in stages:
            hosts = records[stage].get("hosts", [])
            check(set(hosts) == self.nodes, f"{stage} ran on {hosts}")


def lend_packages(node: Machine) -> None:
    """pip then finds every dependency installed, and installs only dist-ea."""
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(VENV)}))
    node.write(packages / "lent.pth", sysconfig.get_path("purelib"))
    script = f"#!{VENV}/bin/python\nfrom ray.scripts.scripts import main\nmain()\n"
    node.write(VENV / "bin/ray", script, 0o755)


def run(machine: Machine, command: str, succeeds: bool = True) -> str:
    print(f"{machine.name}$ {command}", flush=True)
    start = time.monotonic()
    process = machine.start(command)
    output, _ = process.communicate(timeout=SECONDS_PER_COMMAND)
    if (process.returncode == 0) != succeeds:
        sys.exit(f"{output}\nFAILED: exit status {process.returncode}")
    print(f"  {time.monotonic() - start:.0f} s", flush=True)
    return output


def check(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"  ok: {claim}", flush=True)


def lacking() -> list[str]:
    needs = {program: bool(shutil.which(program)) for program in PROGRAMS}
    needs["root"] = os.geteuid() == 0
    needs[f"a Python outside {', '.join(HIDDEN)}"] = not any(
        Path(prefix).is_relative_to(folder)
        for prefix in (sys.prefix, sys.base_prefix)
        for folder in HIDDEN
    )
    needs["the default encoder, which `make example` downloads"] = bool(
        try_to_load_from_cache(Settings().encoder.name, "config.json")
    )
    return [need for need, met in needs.items() if not met]


def main() -> None:
    if needs := lacking():
        sys.exit(f"Error: this needs {'; '.join(needs)}")
    isolate()
    with tempfile.TemporaryDirectory(prefix="rehearsal-", ignore_cleanup_errors=True) as folder:
        rehearsal = Rehearsal(Path(folder))
        rehearsal.up()
        rehearsal.privacy()
        rehearsal.unshared_folder()
        rehearsal.example()
        rehearsal.own_graphs()
        rehearsal.job()
        rehearsal.address()
        rehearsal.down()
    print("All checks passed")


if __name__ == "__main__":
    main()
