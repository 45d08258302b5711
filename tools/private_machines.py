"""Make-believe machines on one Linux host, joined by a network that leads nowhere else.

Each has its own addresses, processes, host name, /tmp, /mnt and home, and runs an sshd.
The rest of the file system, with Python and its packages, is the host's.
"""

import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

HOME = Path("/mnt/home")
HIDDEN = ("/tmp", "/mnt", "/run", "/dev/shm")
_UNSHARE = [
    "unshare",
    "--net",
    "--mount",
    "--uts",
    "--pid",
    "--fork",
    "--mount-proc",
    "--kill-child",
]
_SSHD_OPTIONS = ["UsePAM=no", "StrictModes=no", "PasswordAuthentication=no", "PermitRootLogin=yes"]


def isolate() -> None:
    """Starts this program again in new namespaces. All that it starts there ends with it."""
    if os.getpid() != 1:
        os.execvp(_UNSHARE[0], [*_UNSHARE, *sys.orig_argv])
    if set(psutil.net_if_addrs()) - {"lo"}:
        sys.exit("Error: the first process of a container cannot tell that it is isolated")
    _shell("ip link add name switch type bridge", "ip link set switch up")


@dataclass
class Machine:
    name: str
    address: str
    disk: Path

    def path(self, inside: Path) -> Path:
        """Where the host sees a file under this machine's /mnt."""
        return self.disk / inside.relative_to("/")

    def write(self, inside: Path, text: str, mode: int = 0o644) -> None:
        path = self.path(inside)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)

    def boot(self, user: str, key: Path, mounts: dict[Path, Path]) -> None:
        """`user` logs in with `key`. `mounts` gives the host's folder for each one under /mnt."""
        self.write(HOME / ".ssh/authorized_keys", key.with_suffix(".pub").read_text())
        self.write(Path("/mnt/host_key"), key.read_text(), 0o600)
        accounts = [f"{user}:*:0:0::{HOME}:/bin/bash", "sshd:*:1:1::/run/sshd:/bin/false", ""]
        self.write(Path("/etc/passwd"), "\n".join(accounts))
        # As Debian and Ubuntu write it, which misleads programs that look their own name up.
        self.write(Path("/etc/hosts"), f"127.0.0.1 localhost\n127.0.1.1 {self.name}\n")
        self.write(Path("/etc/resolv.conf"), "")
        for inside in (*mounts, Path("/tmp"), Path("/run/sshd")):
            self.path(inside).mkdir(parents=True, exist_ok=True)
        own = ["/etc/passwd", "/etc/hosts", "/etc/resolv.conf", "/mnt", "/run", "/tmp"]
        sshd = ["/usr/sbin/sshd", "-D", "-f/dev/null", "-h/mnt/host_key", "-E/mnt/sshd.log"]
        script = [
            f"hostname {self.name}",
            "ip link set lo up",
            *(
                shlex.join(["mount", "--bind", str(a), str(self.path(b))])
                for b, a in mounts.items()
            ),
            f"cd {shlex.quote(str(self.disk))}",
            *(f"mount --no-canonicalize --rbind .{path} {path}" for path in own),
            "mount -t tmpfs tmpfs /dev/shm",
            # The shell stays as the first process, to reap the orphans.
            shlex.join([*sshd, *(f"-o{option}" for option in _SSHD_OPTIONS)]) + " & wait",
        ]
        starter = psutil.Popen([*_UNSHARE, "bash", "-ec", "\n".join(script)])
        log = self.path(Path("/mnt/sshd.log"))
        while not (log.exists() and "listening" in log.read_text()):
            if starter.poll() is not None:
                sys.exit(f"Error: {self.name} did not start")
            time.sleep(0.1)
        self._first_process = starter.children()[0].pid
        _shell(
            f"ip link add name to-{self.name} type veth peer name eth0 netns {self._first_process}",
            f"ip link set to-{self.name} master switch up",
            f"nsenter -n -t {self._first_process} ip address add {self.address}/24 dev eth0",
            f"nsenter -n -t {self._first_process} ip link set eth0 up",
        )

    def start(self, command: str) -> subprocess.Popen[str]:
        """Runs `command` in a login shell, with nothing of the host's environment."""
        enter = ["nsenter", "--net", "--mount", "--uts", "--pid", f"--target={self._first_process}"]
        return subprocess.Popen(
            [*enter, "env", "-i", f"HOME={HOME}", "bash", "--login", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )


def _shell(*commands: str) -> None:
    subprocess.run(["sh", "-ec", "\n".join(commands)], check=True)
