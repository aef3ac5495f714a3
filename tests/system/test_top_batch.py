"""`top --batch` on saved machines and on the live one."""

import json
import os
import re
import shutil
import subprocess
import time

import harness
import pmus
from profiling import need_restricted_user
from top_case import NODES, SOFTWARE_EVENTS, TopCase


def ids(text):
    ranges = [part.split("-") for part in text.strip("\0\n").split(",") if part]
    return {id for part in ranges for id in range(int(part[0]), int(part[-1]) + 1)}


def nodes_of(root):
    """From each node's mask, where the command prefers its list."""
    cpus = root / "sys/devices/system/cpu"
    online = ids((cpus / "online").read_text()) if (cpus / "online").exists() else {
        int(path.name[3:]) for path in cpus.glob("cpu[0-9]*")
        if not (path / "online").exists() or (path / "online").read_text().startswith("1")}
    for node in sorted((root / NODES).glob("node[0-9]*"), key=lambda path: int(path.name[4:])):
        mask = int(re.sub(r"[,\s\0]", "", (node / "cpumap").read_text()), 16)
        total = (node / "meminfo").exists() and re.search(r"MemTotal: +(\d+)", (node / "meminfo").read_text())
        yield int(node.name[4:]), sorted(cpu for cpu in online if mask >> cpu & 1), int(total[1]) * 1024 if total else None


class Saved(TopCase):
    in_memory = True

    def test_every_full_machine(self):
        harness.need("tar", "zstd", "bzip2")
        for archive in harness.data("sysfs").glob("*.tar.*"):
            wanted = ["*/cpu/online", "*/cpu[0-9]*/online", "*/topology/core_id", "*/node[0-9]*/cpu[lm]*", "*/node[0-9]*/meminfo"]
            self.execute("tar", "xf", archive, "--wildcards", *wanted, status=None)
        seen = {}
        for folder in self.folder.glob(f"**/{NODES}"):
            root = folder.parents[3]
            seen[root.name] = [(node["id"], node["cpus"], node["memory_bytes"])
                               for node in self.json("top", "--batch", "--sysroot", root)["nodes"]]
            self.assertEqual(seen[root.name], list(nodes_of(root)), root.name)
        self.assertEqual(len(seen), 18)
        self.assertEqual([node[0] for node in seen["48amd64-4d2n6c-sparse"]], [0, 1, 2, 33, 34, 45, 72, 73])
        self.assertEqual(seen["offline-cpu0-node0"], [(1, list(range(5, 20, 2)), 64 << 30)])
        self.assertEqual([len(node[1]) for node in seen["nvidiagpunumanodes"]], [16, 16, 0, 0, 0, 0, 0, 0])

    def test_resident_memory_by_node(self):
        process, = self.json("top", "--batch", "--sysroot", self.saved_machine())["processes"]
        self.assertEqual(process, {"pid": 77, "name": "a) b", "cpu_percent": None, "remote_share": None,
                                   "resident_by_node": {"0": 8192, "5": 4096 + (6 << 20)}})

    def test_a_dry_run(self):
        root = self.saved_machine()
        pmus.set_cpu(root, "GenuineIntel-6-AF-3")
        pmus.add_pmu(root, "cpu", 4, pmus.INTEL_CORE)
        plan = self.json("top", "--sysroot", root, "--dry-run")
        self.assertEqual([(row["config"], row["config1"]) for row in plan if row["cpu"] == 2],
                         [("0x1b7", "0x730000001"), ("0x2b7", "0x184000001"), ("0x0", "0x0"), ("0x1", "0x0")])


class Live(TopCase):
    def process(self, subject, *arguments, **options):
        document = self.json("top", "--batch", "--count", 1, "--interval", 0.5, *arguments, **options)
        return next(process for process in document["processes"] if process["pid"] == subject.pid), document

    def test_a_document_a_line(self):
        sleeper, busy = self.subject("sleep", b"a) \x1b\xff\n"), self.subject("read")
        lines = self.stallmap("top", "--batch", "--count", 2, "--interval", 0.2, "--format", "json").stdout.splitlines()
        self.assertEqual(len(lines), 2)
        processes = {process["pid"]: process for process in json.loads(lines[1])["processes"]}
        self.assertEqual((processes[sleeper.pid]["name"], processes[sleeper.pid]["cpu_percent"]), (r"a) \x1b\xff\x0a", 0))
        self.assertTrue(0 < processes[busy.pid]["cpu_percent"] < 150)
        self.assertAlmostEqual(sum(processes[sleeper.pid]["resident_by_node"].values()) / 2**20, 34, delta=3)

    def test_one_process_with_its_data(self):
        process, document = self.process(subject := self.subject("read"), "-p", subject.pid)
        self.assertEqual(len(document["processes"]), 1)
        hottest = process["objects"][0]
        self.assertEqual((hottest["name"], hottest["kind"]), ("global_table", "global"))
        self.assertGreater(hottest["share"], 0.5)

    def check_counts(self, **options):
        """Every 5,000th page fault is sampled, so the count is known to within that for each CPU."""
        subject = self.subject("fault", **({"user": options["user"]} if options else {}))
        process, document = self.process(subject, "--events", SOFTWARE_EVENTS, "-s", "high", **options)
        self.assertGreater(process["rma"], 0)
        self.assertEqual((process["lma"], process["remote_share"]), (0, 1))
        with open(f"/proc/{subject.pid}/stat") as stat:
            self.assertLessEqual(process["rma"], int(stat.read().split()[9]) + 5000 * os.cpu_count())
        self.assertLess(process["cycles"], 1.5e9 * document["seconds"])
        return document

    def test_counted_events(self):
        self.check_counts()

    def test_an_ordinary_user_counts_its_own(self):
        need_restricted_user()
        self.folder.chmod(0o777)
        self.program = shutil.copy(self.program, self.folder)
        document = self.check_counts(user=65534, executable=shutil.copy(harness.STALLMAP, self.folder))
        self.assertIsNone(document["nodes"][0]["rma"])
        self.assertIn("Only your busiest processes", " ".join(document["notes"]))

    def test_processes_that_come_and_go(self):
        with subprocess.Popen(["sh", "-c", "while :; do /bin/true; done"]) as churn:
            try:
                done = self.stallmap("top", "--batch", "--count", 100, "--interval", 0.002)
            finally:
                churn.kill()
        self.assertEqual(done.stdout.count("*** Processes"), 100)

    def test_the_flags_of_numatop(self):
        began = time.monotonic()
        self.stallmap("top", "--batch", "-s", "low", "-t", 0.2, "--interval", 60, "-d", "dump", "-l", 2, "-f", "log")
        self.assertLess(time.monotonic() - began, 30)
        self.assertRegex((self.folder / "dump").read_text(), r"^\*\*\* Processes \(interval: .*\n +PID PROC +RMA\(K\)")
        self.assertIn(" rows", (self.folder / "log").read_text())
        self.stallmap("top", "--batch", "-t", 0.01, "-l", 0, "-f", "log")
        self.assertEqual((self.folder / "log").read_text(), "")

    def test_mistakes_are_named(self):
        for arguments, word, status in [
                ([], "--batch", 2), (["-s", "fast"], "normal", 2), (["-t", 0], "at least", 2),
                (["--batch", "--events", "faults"], "four events", 1), (["--batch", "-p", 2**31 - 2], "no process", 1),
                (["--batch", "-d", "absent/dump"], "absent/dump", 1)]:
            (self.folder / "kept").write_text("earlier")
            self.assert_refuses(["top", *arguments, "-f", "kept"], word, status=status)
            self.assertEqual((self.folder / "kept").read_text(), "earlier")


if __name__ == "__main__":
    harness.main()
