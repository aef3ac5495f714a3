"""How much slower programs run under `stallmap record` with its defaults, and what the budget costs in accuracy."""

import json
import os
import shlex
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any, Callable, Sequence

from bench_servers import Redis, copy_for_anyone, open_folder, request_time
from measure import SOURCE, STALLMAP, Ratio, compare, report, run

Report = dict[str, Any]
POOLED_RUNS = 3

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


def reports(record: Callable[[list[object]], Path], *options: str) -> list[Report]:
    """`record` takes a launcher, and returns the folder that has the recording."""
    return [json.loads(subprocess.run([STALLMAP, "report", "--format", "json"], check=True, capture_output=True,
                                      cwd=record([STALLMAP, "record", *options, "--"])).stdout) for _ in range(POOLED_RUNS)]


def mean_shares(profiles: list[Report]) -> dict[str, float]:
    """Of the program's own time, since an unlimited tracker takes up to a quarter. Heap objects go by their innermost
    two frames, since a name depends on which other objects were sampled."""
    shares: dict[str, float] = defaultdict(float)
    for profile in profiles:
        for each in profile["objects"]:
            key = " ".join(frame["function"] for frame in each["site"][:2]) or each["name"]
            shares[key] += each["time_share"] / (1 - profile["time"]["profiler"]) / len(profiles)
    return shares


def accuracy(label: str, record: Callable[[list[object]], Path]) -> None:
    budgeted = reports(record)
    ours, whole = mean_shares(budgeted), mean_shares(reports(record, "--overhead", "unlimited"))
    difference = max(abs(share - ours[key]) for key, share in sorted(whole.items(), key=lambda row: -row[1])[:5])
    heap = [each for profile in budgeted for each in profile["objects"]
            if each["kind"] == "heap" or each["name"] in ("[heap]", "[anonymous]")]
    time = sum(each["share"] for each in heap)
    with_site = f"{sum(each['share'] for each in heap if each['site']) / time:.0%}" if time else "all"
    estimate = statistics.median(profile["overhead"]["slowdown"] for profile in budgeted)
    report(f"{label}, against unlimited", f"{100 * difference:.1f} points, {with_site} of {time / len(budgeted):.0%} heap time "
           f"has a site, own estimate {estimate:.3f}x", "3 points, 90%")


def program(command: Sequence[object], folder: Path, rounds: int, target: str) -> float:
    def record(launcher: list[object]) -> Path:
        run([*launcher, *command], folder)
        return folder

    label = Path(str(command[0])).name
    ratio = slowdown(label, command, folder, rounds, target)
    accuracy(label, record)
    return ratio.median


def redis(folder: Path) -> float:
    stallmap = copy_for_anyone(folder)
    plain, profiled = (Redis(open_folder(folder / name)) for name in ("plain", "profiled"))

    def record(launcher: list[object]) -> Path:
        with profiled.running([stallmap, *launcher[1:]]):
            profiled.throughput(20)
        return profiled.folder

    with plain.running(), profiled.running([stallmap, "record", "--"]):
        ratio = compare("redis", lambda: request_time(profiled), lambda: request_time(plain), 9, "1.08x")
    accuracy("redis", record)
    return ratio.median


def measure(folder: Path) -> None:
    parts = os.environ.get("PARTS", "real churn threads start").split()
    made = subprocess.run([SOURCE / "scripts/real-programs", folder], check=True, capture_output=True, text=True)
    if "real" in parts:
        for name, text, _ in ALLOCATING:
            (folder / name).write_text(text + "\n")
        lines = [*made.stdout.splitlines(), *(line for _, _, line in ALLOCATING)]
        ratios = [*(program(shlex.split(line), folder, 9, "1.08x") for line in lines), redis(folder)]
        report("real programs: median, worst", f"{statistics.median(ratios):.3f}x, {max(ratios):.3f}x", "1.03x, 1.08x")
    if "churn" in parts:
        churn = [workload("churn", folder)]
        program(churn, folder, 15, "1.3x")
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
