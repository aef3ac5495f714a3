"""Times two things in interleaved rounds, because identical runs differ by tens of percent on a shared machine."""

import math
import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence

SOURCE = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("STALLMAP_BUILD", SOURCE / "build")).resolve()
STALLMAP = BUILD / "stallmap"
DATA = Path(os.environ.get("STALLMAP_TEST_DATA", SOURCE.parent / "shared" / "data"))


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


@dataclass
class Ratio:
    """The median of per-round ratios, with a distribution-free interval of about 90%."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, ratios: Sequence[float]) -> "Ratio":
        ordered = sorted(ratios)
        edge = max(0, round(len(ordered) / 2 - 0.82 * math.sqrt(len(ordered))) - 1)
        return cls(statistics.median(ordered), ordered[edge], ordered[-1 - edge])

    def __str__(self) -> str:
        return f"{self.median:.3f}x ({self.low:.3f} to {self.high:.3f})"


def run(command: Sequence[object], folder: Path) -> Cost:
    """Runs a command that must succeed, discarding its output."""
    start = time.perf_counter()
    child = subprocess.Popen([str(word) for word in command], cwd=folder, stdin=subprocess.DEVNULL,
                             stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def compare(label: str, ours: Callable[[], float], peer: Callable[[], float], rounds: int, target: str) -> Ratio:
    """Prints ours over the peer's cost, beside the peer over itself. The order rotates each round. Unless ROUNDS is
    set, up to five times the rounds are run until that control's interval is within 3%."""
    costs: list[list[float]] = [[], [], []]
    jobs = [ours, peer, peer]
    for turn in range(int(os.environ.get("ROUNDS", 5 * rounds))):
        for step in range(3):
            which = (turn + step) % 3
            costs[which].append(jobs[which]())
        control = Ratio.of([first / second for first, second in zip(costs[1], costs[2])])
        if "ROUNDS" not in os.environ and turn + 1 >= rounds and 0.97 <= control.low and control.high <= 1.03:
            break
    ratio = Ratio.of([mine / ((first + second) / 2) for mine, first, second in zip(*costs)])
    report(label, f"{ratio}  control {control}", target)
    return ratio


def report(label: str, figure: str, target: str = "") -> None:
    print(f"{label:<40} {figure}" + (f"  target {target}" if target else ""), flush=True)
