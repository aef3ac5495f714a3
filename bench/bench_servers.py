"""How much longer a request to redis or PostgreSQL takes under `stallmap record`, launched and attached."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Callable

from measure import BUILD, SOURCE, compare, report

sys.path.append(str(SOURCE / "tests/system"))
from servers import Postgres, Redis, Server  # noqa: E402
from services import ORDINARY_USER, wait_until  # noqa: E402

ROUNDS, SECONDS, TARGET = 7, 2, "1.053x"  # which is 5% less throughput
PERF = "perf record -N -B --no-bpf-event -e cpu-clock:u -F 1000".split()


def request_time(server: Server) -> float:
    return 1 / server.throughput(SECONDS)


def request_time_attached(server: Server, *profiler: object) -> float:
    recording = server.folder / "attached.rec"
    recording.unlink(missing_ok=True)
    with subprocess.Popen([*ORDINARY_USER, *map(str, profiler), "-o", recording, "-p", str(server.pid)],
                          stderr=subprocess.DEVNULL) as recorder:
        try:
            wait_until(lambda: recording.exists() and recording.stat().st_size > 12)
            return request_time(server)
        finally:
            recorder.send_signal(signal.SIGINT)


def open_folder(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    folder.chmod(0o777)
    return folder


def copy_for_anyone(folder: Path) -> Path:
    """Servers run as an ordinary user, who may not reach the build."""
    shutil.copy(BUILD / "libstallmap-preload.so", open_folder(folder))
    return Path(shutil.copy(BUILD / "stallmap", folder))


def measure(folder: Path) -> None:
    stallmap = copy_for_anyone(folder)
    parts = os.environ.get("PARTS", "redis postgres").split()
    for kind in (kind for kind in (Redis, Postgres) if kind.name in parts):
        plain = kind(open_folder(folder / kind.name))
        if not plain.installed():
            report(kind.name, "not installed")
            continue

        def against_plain(label: str, profiled: Callable[[], float], target: str) -> None:
            compare(f"{kind.name}, {label}", profiled, lambda: request_time(plain), ROUNDS, target)

        with plain.running():
            for method in ("auto", "signal") if kind is Postgres else ("auto",):
                launched = kind(open_folder(folder / f"{kind.name}-{method}"))
                with launched.running([stallmap, "record", "--method", method, "--"]):
                    against_plain(f"launched, --method {method}", lambda: request_time(launched), TARGET)
            against_plain("attached", lambda: request_time_attached(plain, stallmap, "record"), TARGET)
            if kind is Postgres and shutil.which("perf"):
                against_plain("perf record attached", lambda: request_time_attached(plain, *PERF), "")
