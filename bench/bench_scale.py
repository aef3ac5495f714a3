"""The recorder's own CPU time and memory for a job of the usual size, and for one ten times as large."""

import os
import re
import subprocess
import time
from pathlib import Path

from measure import SOURCE, STALLMAP, report, run

USUAL = {"mappings": 20_000, "remaps": 20_000, "dlopens": 2_000, "threads": 2_000, "execs": 1_000}


def recorder_cost(folder: Path, *command: object) -> tuple[float, float]:
    """Seconds and peak MiB, without those of the command, which wait4 would add."""
    recorder = subprocess.Popen([STALLMAP, "record", *map(str, command)], cwd=folder, stdout=subprocess.DEVNULL,
                                stderr=subprocess.DEVNULL)
    proc, peak = Path(f"/proc/{recorder.pid}"), 0.0
    while not os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        peak = max([peak, *(int(kib) / 1024 for kib in re.findall(r"VmHWM:\s+(\d+)", (proc / "status").read_text()))])
        time.sleep(0.005)
    ticks = sum(map(int, (proc / "stat").read_text().split()[13:15]))
    if recorder.wait():
        raise subprocess.CalledProcessError(recorder.returncode, recorder.args)
    return ticks / os.sysconf("SC_CLK_TCK"), peak


def measure(folder: Path) -> None:
    run(["cc", "-O2", "-g", "-pthread", SOURCE / "tests/programs/repeats.c", "-o", "repeats"], folder)
    for job, count in USUAL.items():
        (seconds, peak), (more_seconds, more_peak) = (recorder_cost(folder, "./repeats", job, times * count) for times in (1, 10))
        report(f"{count:,} {job}, then ten times as many",
               f"{seconds:.2f} s, {more_seconds:.2f} s; {peak:.0f} MiB, {more_peak:.0f} MiB", "at most 10x")
