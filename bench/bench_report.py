"""Reporting on large perf.data files, beside `perf report`. Needs about 2 GB in the temporary folder."""

import json
import shutil
import subprocess
from pathlib import Path

from measure import BUILD, STALLMAP, Cost, compare, report, run

MILLION = 1_000_000


def record(folder: Path, millions: int) -> int:
    """Writes MILLIONS.data and returns how many samples it holds, since perf may lose some."""
    run(["perf", "record", "--no-bpf-event", "-N", "-e", "page-faults", "-d", "-W", "-c", "1", "-o", f"{millions}.data",
         BUILD / "bench" / "faults", millions * MILLION], folder)
    summary = subprocess.run([str(STALLMAP), "report", f"{millions}.data", "--format", "json"], cwd=folder,
                             capture_output=True, check=True)
    return int(json.loads(summary.stdout)["samples"]["total"])


def measure(folder: Path) -> None:
    if not shutil.which("perf"):
        report("skipped", "perf is not installed")
        return
    samples = {millions: record(folder, millions) for millions in (2, 10, 20)}
    report("samples", ", ".join(f"{count:,}" for count in samples.values()))
    costs: dict[str, list[Cost]] = {}

    def per_sample(label: str, millions: int, *command: object) -> float:
        costs.setdefault(label, []).append(run(command, folder))
        return costs[label][-1].seconds / samples[millions]

    def ours(millions: int, view: str) -> float:
        return per_sample(f"{millions} {view}", millions, STALLMAP, "report", f"{millions}.data", "--by", view)

    def perf() -> float:
        return per_sample("perf", 2, "perf", "report", "-i", "2.data", "--stdio", "--mem-mode", "--sort", "dcacheline")

    def peak(label: str) -> float:
        return max(cost.peak_mib for cost in costs[label])

    compare("2M --by line, time over perf's", lambda: ours(2, "line"), perf, 3, "at most 0.25x")
    report("2M --by line, memory over perf's",
           f"{peak('2 line') / peak('perf'):.3f}x ({peak('2 line'):.0f} of {peak('perf'):.0f} MiB)", "at most 0.5x")
    compare("20M --by line, time over 2M's", lambda: ours(20, "line") * 10, lambda: ours(2, "line"), 3, "at most 12x")
    compare("10M, time per sample over perf's on 2M", lambda: ours(10, "object"), perf, 3, "at most 0.2x")
    report("10M, memory", f"{peak('10 object'):.0f} MiB", "under 256 MiB")
