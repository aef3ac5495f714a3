"""How much longer a request to redis or PostgreSQL takes under `stallmap record`, launched and attached."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from measure import BUILD, SOURCE, compare, report

sys.path.append(str(SOURCE / "tests/system"))
from servers import Postgres, Redis, Server  # noqa: E402
from services import ORDINARY_USER, wait_until  # noqa: E402

ROUNDS, SECONDS, TARGET = 9, 1, "1.053x"  # which is 5% less throughput


def request_time(server: Server) -> float:
    return 1 / server.throughput(SECONDS)


def request_time_attached(server: Server, stallmap: Path) -> float:
    recording = server.folder / "attached.rec"
    recording.unlink(missing_ok=True)
    with subprocess.Popen([*ORDINARY_USER, stallmap, "record", "-o", recording, "-p", str(server.pid)],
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


def measure(folder: Path) -> None:
    open_folder(folder)
    shutil.copy(BUILD / "libstallmap-preload.so", folder)
    stallmap = Path(shutil.copy(BUILD / "stallmap", folder))
    parts = os.environ.get("PARTS", "redis postgres").split()
    for kind in (kind for kind in (Redis, Postgres) if kind.name in parts):
        plain, launched = (kind(open_folder(folder / f"{kind.name}-{role}")) for role in ("plain", "launched"))
        if not plain.installed():
            report(kind.name, "not installed")
            continue
        with plain.running():
            with launched.running([stallmap, "record", "--"]):
                compare(f"{kind.name}, launched", lambda: request_time(launched), lambda: request_time(plain), ROUNDS, TARGET)
            compare(f"{kind.name}, attached", lambda: request_time_attached(plain, stallmap), lambda: request_time(plain),
                    ROUNDS, TARGET)
