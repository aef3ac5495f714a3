"""What following allocations costs: on the worst case, and at the start of each process."""

import subprocess
from pathlib import Path

from measure import SOURCE, STALLMAP, compare, report, run


def measure(folder: Path) -> None:
    subprocess.run(["cc", "-O2", "-g", "-pthread", SOURCE / "tests/workloads/churn.c", "-o", folder / "churn"],
                   check=True)
    record: list[object] = [STALLMAP, "record", "--"]
    compare("churn, profiled", lambda: run([*record, "./churn"], folder).seconds,
            lambda: run(["./churn"], folder).seconds, 9, "2x")
    # The largest of the recorder and the program, so an upper bound for the recorder.
    report("churn, recorder's peak memory", f"{run([*record, './churn'], folder).peak_mib:.0f} MiB", "200 MiB")
    report("churn, recording", f"{(folder / 'stallmap.rec').stat().st_size / 2**20:.2f} MiB", "20 MiB")
    launches = ["sh", "-c", "for i in $(seq 300); do /bin/true; done"]
    compare("300 empty processes, profiled", lambda: run([*record, *launches], folder).seconds,
            lambda: run(launches, folder).seconds, 7, "")
