"""What over 100 MiB of DWARF adds to a run, beside the time that perf takes to give the same program's lines."""

import shutil
import subprocess
from pathlib import Path

from measure import SOURCE, STALLMAP, compare, report, run

# About half a MiB of DWARF and no global symbol, so that it can be linked many times.
FILLER = """
#include <bits/stdc++.h>
static std::map<std::string, std::vector<int>> table;
__attribute__((used)) static int least(const char *key)
{
    std::sort(table[key].begin(), table[key].end());
    return table[key][0];
}
"""
COPIES = 240


def build(folder: Path) -> None:
    """The workload's own unit comes last, where a search in order finds it last."""
    (folder / "filler.cc").write_text(FILLER)
    run(["g++", "-O2", "-g", "-fno-eliminate-unused-debug-types", "-c", "filler.cc"], folder)
    run(["gcc", "-O2", "-g", "-c", SOURCE / "tests/workloads/split.c"], folder)
    run(["g++", *["filler.o"] * COPIES, "split.o", "-pthread", "-o", "large"], folder)
    run(["strip", "-g", "large", "-o", "bare"], folder)
    sizes = subprocess.run(["size", "-A", "large"], cwd=folder, check=True, capture_output=True, text=True).stdout
    dwarf = sum(int(line.split()[1]) for line in sizes.splitlines() if line.startswith(".debug"))
    report("DWARF in the program", f"{dwarf / 2**20:.0f} MiB", "over 100 MiB")


def measure(folder: Path) -> None:
    if not shutil.which("perf") or not shutil.which("g++"):
        report("large DWARF", "skipped: needs perf and g++")
        return
    build(folder)
    short = ["env", "SCALE=10"]
    run([*short, "perf", "record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "1000", "./large"], folder)

    def added() -> float:
        """In CPU time, because a second core would hide the work behind the program."""
        large, bare = (run([*short, STALLMAP, "run", "--", f"./{name}"], folder) for name in ("large", "bare"))
        return large.cpu_seconds - bare.cpu_seconds

    def peer() -> float:
        return run(["perf", "report", "--stdio", "--sort", "srcline"], folder).seconds

    compare("naming by large DWARF / perf srcline", added, peer, 7, "at most 1x")
