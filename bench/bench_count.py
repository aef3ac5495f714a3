"""What counting costs: `stat` beside `perf stat`, and a library read beside a bare read()."""

import shutil
import subprocess
from pathlib import Path

from measure import BUILD, STALLMAP, compare, report, run


def measure_reads(events: int, label: str) -> None:
    with subprocess.Popen([BUILD / "bench/read-cost", str(events)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, bufsize=1) as driver:
        def cost(way: str) -> float:
            assert driver.stdin and driver.stdout
            driver.stdin.write(way + "\n")
            return float(driver.stdout.readline())

        compare(label, lambda: cost("library"), lambda: cost("bare"), 60, "at most 1.1x")


def measure(folder: Path) -> None:
    measure_reads(1, "read of one event / bare read()")
    measure_reads(3, "read of three events / bare read()")
    arguments = ["stat", "-e", "page-faults", "--", "true"]
    if shutil.which("perf"):
        compare("stat / perf stat", lambda: run([STALLMAP, *arguments], folder).seconds,
                lambda: run(["perf", *arguments], folder).seconds, 100, "at most 0.4x")
    else:
        report("stat / perf stat", "skipped: perf is not installed")
