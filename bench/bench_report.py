"""Reporting on millions of samples, beside `perf report`. Needs about 2 GB in the temporary folder."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from measure import BUILD, STALLMAP, Cost, Ratio, report, run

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
    samples = {f"{millions}.data": record(folder, millions) for millions in (2, 10, 20)}
    samples["10.rec"] = 10 * MILLION
    run([BUILD / "bench" / "scatter", "10.rec", samples["10.rec"]], folder)
    os.sync()
    report("samples", ", ".join(f"{count:,}" for count in samples.values()))

    # One round runs everything once, so that each of perf's slow runs serves all the ratios.
    jobs = [("2.data", "perf"), ("2.data", "line"), ("20.data", "line"), ("10.data", "object"), ("10.rec", "object"),
            ("2.data", "perf again")]
    costs: dict[tuple[str, str], list[Cost]] = {job: [] for job in jobs}
    for _ in range(int(os.environ.get("ROUNDS", 4))):
        for file, view in jobs:
            costs[file, view].append(run(["perf", "report", "-i", file, "--stdio", "--mem-mode", "--sort", "dcacheline"]
                                         if view.startswith("perf") else [STALLMAP, "report", file, "--by", view], folder))

    def per_sample(ours: tuple[str, str], peer: tuple[str, str] = jobs[0], times: int = 1) -> str:
        scale = times * samples[peer[0]] / samples[ours[0]]
        return str(Ratio.of([scale * mine.seconds / theirs.seconds for mine, theirs in zip(costs[ours], costs[peer])]))

    def peak(job: tuple[str, str]) -> float:
        return max(cost.peak_mib for cost in costs[job])

    perf, line, tenfold, imported, native, control = jobs
    report("control: perf over itself", per_sample(control))
    report("2M --by line, time over perf's", per_sample(line), "at most 0.25x")
    report("2M --by line, memory over perf's",
           f"{peak(line) / peak(perf):.3f}x ({peak(line):.0f} of {peak(perf):.0f} MiB)", "at most 0.5x")
    report("20M --by line, time over 2M's", per_sample(tenfold, line, 10), "at most 12x")
    for label, job in ("10M of perf.data", imported), ("10M scattered", native):
        report(f"{label}, per sample over perf", per_sample(job), "at most 0.2x")
        report(f"{label}, memory", f"{peak(job):.0f} MiB", "under 256 MiB")
