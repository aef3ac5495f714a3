"""The CPU time of `top --batch` beside procps `top -b`, with 1,000 sleeping processes and one that holds 8 GiB."""

import contextlib
import mmap
import os
import shutil
import subprocess
from pathlib import Path
from typing import Sequence

from measure import STALLMAP, compare, report, run

SLEEPERS, HELD_BYTES, REFRESHES, INTERVAL = 1000, 8 << 30, 16, 0.02


def start_holder(stack: contextlib.ExitStack) -> None:
    """In small pages, whose tables take longest to walk. It ends when the stack does."""
    ready, release = os.pipe(), os.pipe()
    pid = os.fork()
    if pid == 0:
        os.close(release[1])
        block = mmap.mmap(-1, HELD_BYTES, mmap.MAP_PRIVATE)
        block.madvise(mmap.MADV_NOHUGEPAGE)
        block[::mmap.PAGESIZE] = bytes(HELD_BYTES // mmap.PAGESIZE)
        os.close(ready[1])
        os.read(release[0], 1)
        os._exit(0)
    stack.callback(os.waitpid, pid, 0)
    stack.callback(os.close, release[1])
    os.close(ready[1])
    os.read(ready[0], 1)


def with_two_nodes(folder: Path) -> list[object]:
    """Words to put before a command so that it sees a second node, and reads each process's numa_maps."""
    for node, cpus in enumerate([Path("/sys/devices/system/cpu/online").read_text(), ""]):
        (folder / f"nodes/node{node}").mkdir(parents=True)
        (folder / f"nodes/node{node}/cpulist").write_text(cpus)
    return ["unshare", "--mount", "sh", "-c", 'mount --bind nodes /sys/devices/system/node && exec "$@"', "sh"]


def measure(folder: Path) -> None:
    if not shutil.which("top") or os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE < HELD_BYTES * 1.2:
        report("top / procps top", "skipped: it needs procps and 10 GiB of free memory")
        return

    def each_refresh(command: Sequence[object]) -> float:
        """Leaves out starting and the first refresh."""
        return (run([*command, 1 + REFRESHES], folder).cpu_seconds - run([*command, 1], folder).cpu_seconds) / REFRESHES

    peer = ["top", "-b", "-d", INTERVAL, "-n"]
    with contextlib.ExitStack() as stack:
        start_holder(stack)
        for _ in range(SLEEPERS):
            stack.callback(stack.enter_context(subprocess.Popen(["sleep", "3600"])).kill)
        cases: dict[str, tuple[list[object], str]] = {"text": ([], "text"), "json": ([], "json")}
        two_nodes = with_two_nodes(folder)
        if subprocess.run([*map(str, two_nodes), "true"], cwd=folder, stderr=subprocess.DEVNULL).returncode == 0:
            cases["two nodes"] = two_nodes, "text"
        for label, (before, form) in cases.items():
            ours = [*before, STALLMAP, "top", "--batch", "--format", form, "--interval", INTERVAL, "--count"]
            compare(f"top refresh / procps, {label}", lambda: each_refresh(ours), lambda: each_refresh(peer), 5,
                    "at most 1x")
            compare(f"top from a cold start / procps, {label}", lambda: run([*ours, 1], folder).cpu_seconds,
                    lambda: run([*before, *peer, 1], folder).cpu_seconds, 5, "")
