"""What `try` finds by itself, and how often `diff` catches a regression."""

import json
import os
import random
import subprocess
from pathlib import Path

from measure import SOURCE, STALLMAP, report, run


def experiments(folder: Path, budget: int, *command: str) -> list[dict]:
    done = subprocess.run([STALLMAP, "try", "--budget", str(budget), "--format", "json", *command], cwd=folder,
                          stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return json.loads(done.stdout)["experiments"]


def show(name: str, found: list[dict], target: str = "") -> None:
    for each in found:
        figure = "{:.2f}x ({:.2f} to {:.2f}) ".format(each["ratio"], *each["interval"]) if each["interval"] else ""
        report(f"{name}: {each['kind']}", f"{figure}{each['verdict']}, {each['runs']} rounds, {each['object']}", target)
    if not found:
        report(name, "no experiment", target)


def measure_diff(folder: Path) -> None:
    """Sets are drawn from 40 recordings, made in turns."""
    run(["cc", "-O2", "-g", SOURCE / "bench/regress.c", "-o", "regress"], folder)
    files: dict[int, list[str]] = {100: [], 120: [], 150: []}
    for number, percent in enumerate([100, 120, 100, 150] * 10):
        files[percent].append(f"{number}.rec")
        run([STALLMAP, "record", "-o", files[percent][-1], "./regress", percent], folder)
    draw = random.Random(1)
    for percent, runs, target in (120, 5, "45"), (150, 1, "45"), (100, 5, "at most 1"), (100, 1, "at most 1"):
        failed = 0
        for _ in range(50):
            before = draw.sample(files[100], runs)
            after = draw.sample([file for file in files[percent] if file not in before], runs)
            failed += subprocess.run([STALLMAP, "diff", *before, "--vs", *after, "--fail-on", "growth=10%"], cwd=folder,
                                     capture_output=True).returncode == 3
        report(f"diff: +{percent - 100}%, {runs} a side", f"fails {failed} of 50", target)


def measure(folder: Path) -> None:
    for name, target in ("refault", "keep 0.33x"), ("crowded", "separate 0.66x"), ("diluted", "pool 0.33x"), ("compute", "none"):
        run(["cc", "-O2", "-g", "-pthread", SOURCE / f"tests/workloads/{name}.c", "-o", name], folder)
        show(name, experiments(folder, 25, f"./{name}"), target)
    commands = subprocess.check_output([SOURCE / "scripts/real-programs", folder, "15"], text=True)
    for command in commands.splitlines():
        show(Path(command.split()[0]).name, experiments(folder, int(os.environ.get("BUDGET", 20)), *command.split()))
    measure_diff(folder)
