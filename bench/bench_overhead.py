"""How much slower programs run under `stallmap record` with its defaults."""

import os
import shlex
import statistics
import subprocess
from pathlib import Path
from typing import Sequence

from measure import SOURCE, STALLMAP, Ratio, compare, report, run


def workload(name: str, folder: Path) -> Path:
    subprocess.run(["cc", "-O2", "-g", "-pthread", SOURCE / f"tests/workloads/{name}.c", "-o", folder / name], check=True)
    return folder / name


def slowdown(label: str, command: Sequence[object], folder: Path, rounds: int, target: str) -> Ratio:
    return compare(label, lambda: run([STALLMAP, "record", "--", *command], folder).seconds,
                   lambda: run(command, folder).seconds, rounds, target)


def measure(folder: Path) -> None:
    parts = os.environ.get("PARTS", "real threads start").split()
    made = subprocess.run([SOURCE / "scripts/real-programs", folder], check=True, capture_output=True, text=True)
    if "real" in parts:
        commands = [shlex.split(line) for line in made.stdout.splitlines()]
        ratios = [slowdown(Path(command[0]).name, command, folder, 9, "1.10x") for command in commands]
        report("median of the real programs", f"{statistics.median(r.median for r in ratios):.3f}x", "1.03x")
    if "threads" in parts:
        slowdown("xz -T2", "xz -6 -T2 --block-size=3MB -kf head.txt".split(), folder, 9, "1.05x")
        slowdown("sort --parallel=2", "sort --parallel=2 -S 1G -o sorted.txt words.txt".split(), folder, 9, "1.05x")
        slowdown("sharing padded", ["env", "SCALE=1000", workload("sharing", folder), "padded"], folder, 9, "1.05x")
    if "start" in parts:
        compare("run -- true, over perf record", lambda: run([STALLMAP, "run", "--", "true"], folder).seconds,
                lambda: run("perf record --no-bpf-event -e cpu-clock true".split(), folder).seconds, 21, "0.25x")
