"""Debian's redis and PostgreSQL, each in a folder of its own, with their load generators."""

import contextlib
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from services import ORDINARY_USER, wait_until


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, cwd="/")
    if done.returncode or re.search("error|abort", done.stderr, re.I):
        raise RuntimeError(f"{command}\n{done.stdout}{done.stderr}")
    return done.stdout


class Server:
    """`folder` must be open to an ordinary user, since PostgreSQL refuses to run as root."""

    name: str
    pid: int

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "server.log"

    def installed(self) -> bool:
        raise NotImplementedError

    def prepare(self) -> list[object]:
        """Returns the command that starts the server."""
        raise NotImplementedError

    def fill(self) -> None:
        raise NotImplementedError

    def throughput(self, seconds: int) -> float:
        """Requests a second, under load for about that long. Raises if any fails."""
        raise NotImplementedError

    @contextlib.contextmanager
    def running(self, launcher: Sequence[object] = ()) -> Iterator["Server"]:
        """Raises unless the server, or its launcher, ends with status 0."""
        command = [*ORDINARY_USER, *map(str, [*launcher, *self.prepare()])]
        with self.log.open("w") as log:
            process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                       preexec_fn=os.setpgrp)
        try:
            wait_until(lambda: process.poll() is not None or "ready to accept" in self.log.read_text().lower())
            if process.returncode is None:
                self.pid = int((self.folder / "pid").read_text())
                self.fill()
                yield self
                os.kill(self.pid, signal.SIGINT)
            if process.wait(60):
                raise RuntimeError(self.log.read_text())
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


class Redis(Server):
    name = "redis"

    def installed(self) -> bool:
        return bool(shutil.which("redis-server") and shutil.which("redis-benchmark"))

    def prepare(self) -> list[object]:
        with socket.create_server(("127.0.0.1", 0)) as trial:
            self.port, self.password = trial.getsockname()[1], secrets.token_hex(8)
        return ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--requirepass", self.password,
                "--pidfile", "pid", "--save", ""]

    def benchmark(self, requests: int, *options: object) -> list[float]:
        printed = output_of("redis-benchmark", "-h", "127.0.0.1", "-p", self.port, "-a", self.password,
                            "-r", 100_000, "-n", requests, "--csv", *options)
        return [float(line.split(",")[1].strip('"')) for line in printed.splitlines()[1:]]

    def fill(self) -> None:
        self.benchmark(200_000, "-t", "set", "-P", 64)

    def throughput(self, seconds: int) -> float:
        rates = self.benchmark(40_000 * seconds, "-t", "set,get")
        return len(rates) / sum(1 / rate for rate in rates)


class Postgres(Server):
    name = "postgres"
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/usr/lib/postgresql"))

    def installed(self) -> bool:
        return (self.programs / "postgres").exists() and (self.programs / "pgbench").exists()

    def prepare(self) -> list[object]:
        output_of(*ORDINARY_USER, self.programs / "initdb", "-N", "-A", "trust", "-U", "bench", "--no-locale", self.folder / "data")
        return [self.programs / "postgres", "-D", "data", "-k", self.folder, "-p", 5432, "-c", "listen_addresses=",
                "-c", "fsync=off", "-c", f"external_pid_file={self.folder}/pid"]

    def pgbench(self, *options: object) -> str:
        return output_of(self.programs / "pgbench", "-h", self.folder, "-p", 5432, "-U", "bench", *options, "postgres")

    def fill(self) -> None:
        self.pgbench("-i", "-q", "-s", 2)

    def throughput(self, seconds: int) -> float:
        printed = self.pgbench("-n", "-c", 2, "-T", seconds)
        if re.search("failed transactions: [1-9]", printed):
            raise RuntimeError(printed)
        return float(re.findall(r"tps = ([\d.]+)", printed)[-1])
