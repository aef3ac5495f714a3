"""How much slower programs run under `stallmap record` with its defaults, and what the budget costs in accuracy."""

import json
import os
import shlex
import statistics
import subprocess
from pathlib import Path
from typing import Any, Sequence

from measure import SOURCE, STALLMAP, Ratio, compare, report, run

Report = dict[str, Any]

# Programs that allocate a lot: each one's input file, its text, and the command.
ALLOCATING = [
    ("hash.pl", 'my %t; $t{"key$_"} = $_ for 1 .. 2_000_000; my $n; $n += $t{"key$_"} for 1 .. 2_000_000;', "perl hash.pl"),
    ("regex.cc", '#include <regex>\nbool f(const char *s) { return std::regex_search(s, std::regex("(a|b)+c")); }',
     "g++ -O1 -c regex.cc"),
    ("count.jq", '[range(300000) | {id: ., tag: "t\\(. % 1000)"}] | group_by(.tag) | map(length) | add', "jq -n -f count.jq"),
]


def workload(name: str, folder: Path) -> Path:
    subprocess.run(["cc", "-O2", "-g", "-pthread", SOURCE / f"tests/workloads/{name}.c", "-o", folder / name], check=True)
    return folder / name


def slowdown(label: str, command: Sequence[object], folder: Path, rounds: int, target: str) -> Ratio:
    return compare(label, lambda: run([STALLMAP, "record", "--", *command], folder).seconds,
                   lambda: run(command, folder).seconds, rounds, target)


def last_report(folder: Path) -> Report:
    return json.loads(subprocess.run([STALLMAP, "report", "--format", "json"], cwd=folder, check=True,
                                     capture_output=True).stdout)


def shares(profile: Report) -> dict[str, float]:
    by_name: dict[str, float] = {}
    for each in profile["objects"]:
        by_name[each["name"]] = by_name.get(each["name"], 0) + each["share"]
    return by_name


def accuracy(label: str, command: Sequence[object], folder: Path) -> None:
    """Compares the recording that was made last with one that had no budget."""
    budgeted = last_report(folder)
    run([STALLMAP, "record", "--overhead", "unlimited", "--", *command], folder)
    ours, whole = shares(budgeted), shares(last_report(folder))
    hottest = sorted(whole, key=lambda name: -whole[name])[:5]
    difference = max(abs(whole[name] - ours.get(name, 0)) for name in hottest)
    heap = [each for each in budgeted["objects"] if each["kind"] == "heap" or each["name"] in ("[heap]", "[anonymous]")]
    time = sum(each["share"] for each in heap)
    with_site = f"{sum(each['share'] for each in heap if each['site']) / time:.0%}" if time else "all"
    estimate = f"{budgeted['overhead']['slowdown']:.3f}x" if budgeted["overhead"] else "none"
    report(f"{label}, against unlimited", f"{100 * difference:.1f} points, {with_site} of {time:.0%} heap time has a site, "
           f"own estimate {estimate}", "3 points, 90%")


def measure(folder: Path) -> None:
    parts = os.environ.get("PARTS", "real churn threads start").split()
    made = subprocess.run([SOURCE / "scripts/real-programs", folder], check=True, capture_output=True, text=True)
    if "real" in parts:
        for name, text, _ in ALLOCATING:
            (folder / name).write_text(text + "\n")
        ratios = []
        for command in map(shlex.split, [*made.stdout.splitlines(), *(line for _, _, line in ALLOCATING)]):
            ratios.append(slowdown(Path(command[0]).name, command, folder, 9, "1.08x").median)
            accuracy(Path(command[0]).name, command, folder)
        report("real programs: median, worst", f"{statistics.median(ratios):.3f}x, {max(ratios):.3f}x", "1.03x, 1.08x")
    if "churn" in parts:
        churn = [workload("churn", folder)]
        slowdown("churn", churn, folder, 15, "1.3x")
        accuracy("churn", churn, folder)
        # The largest of the recorder and the program, so an upper bound for the recorder.
        report("churn, recorder's peak memory", f"{run([STALLMAP, 'record', *churn], folder).peak_mib:.0f} MiB", "200 MiB")
    if "threads" in parts:
        slowdown("xz -T2", "xz -6 -T2 --block-size=3MB -kf head.txt".split(), folder, 9, "1.05x")
        slowdown("sort --parallel=2", "sort --parallel=2 -S 1G -o sorted.txt words.txt".split(), folder, 9, "1.05x")
        slowdown("sharing padded", ["env", "SCALE=1000", workload("sharing", folder), "padded"], folder, 9, "1.05x")
    if "start" in parts:
        slowdown("300 empty processes", ["sh", "-c", "for i in $(seq 300); do /bin/true; done"], folder, 7, "")
        compare("run -- true, over perf record", lambda: run([STALLMAP, "run", "--", "true"], folder).seconds,
                lambda: run("perf record --no-bpf-event -e cpu-clock true".split(), folder).seconds, 21, "0.25x")
