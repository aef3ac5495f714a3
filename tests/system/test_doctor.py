"""doctor on this machine, on stand-ins and on saved ones."""

import os
import platform
import shutil
import socket
import tarfile

import harness
import standin
import uncore
from profiling import need_perf_events


def statuses(findings):
    return {(check["name"], check["test"]) if check["test"] else check["name"]: check["status"]
            for check in findings["checks"]}


def detail(findings, name):
    return next(check["detail"] for check in findings["checks"] if check["name"] == name)


class ThisMachine(harness.Case):
    def test_agrees_with_perf(self):
        harness.need("perf")
        findings = self.json("doctor")
        found = statuses(findings)
        self.assertEqual(findings["kernel"], platform.release())
        for name, event in [("timer", "cpu-clock:u"), ("counters", "cycles:u"), ("breakpoints", "mem:0x1000/8:w:u")]:
            done = self.execute("perf", "stat", "-e", event, "true", status=None)
            counted = done.returncode == 0 and "<not supported>" not in done.stderr
            self.assertEqual(found[name] == "works", counted, (name, done.stderr))
        self.assertEqual([found["tracker"], found["signal"]], ["works", "works"])
        self.assertIn(f"will sample by {findings['method']}.", self.stallmap("doctor").stdout)

    def test_the_example_finds_the_array_that_misses(self):
        need_perf_events()
        done = self.execute(harness.BUILD / "examples" / "sampler")
        self.assertRegex(done.stdout, r"samples, 0 lost; [1-9]\d+ in large")

    def test_names_a_missing_tracker(self):
        alone = shutil.copy(harness.STALLMAP, self.folder)
        self.assertRegex(self.execute(alone, "doctor").stdout, r"tracker +absent +[^`]*libstallmap-preload.so")

    def test_selftest_passes(self):
        found = statuses(self.json("doctor", "--selftest"))
        self.assertEqual(found.get(("counters", "page-faults")), None if "timer" in found else "pass")
        for test in ["address", "code", "time", "stores", "split", "reuse"]:
            self.assertEqual(found["signal", test], "pass")
            self.assertEqual(found.get(("timer", test)), None if "timer" in found else "pass")

    def test_bad_usage(self):
        self.assert_refuses(["doctor", "--selftest", "--capture"], "exclude each other", status=2)
        self.assert_refuses(["doctor", "extra"], "extra", status=2)
        self.assert_refuses(["doctor", "--format", "csv"], "text or json", status=2)
        self.assert_refuses(["doctor", "--sysroot", "nowhere"], "nowhere")


class OtherMachines(standin.Case):
    def test_tries_the_hardware(self):
        for setup, method in [("zen3 6.1 0", "ibs"), ("sapphire-rapids 6.1 2", "pebs"), ("neoverse 6.1 2", "spe")]:
            findings = self.standin_json(setup, "doctor", env={"STANDIN_MIRROR": "0"})
            self.assertEqual((findings["method"], statuses(findings)[method]), (method, "works"))

    def test_gives_the_smallest_remedy(self):
        for setup, method, name, remedy in [("zen4 6.1 1", "timer", "ibs", "paranoid=0"),
                                            ("zen4 6.2 2", "timer", "ibs", "paranoid=1"),
                                            ("zen4 6.14 3", "signal", "ibs", "paranoid=2"),
                                            ("skylake-sp 6.1 3", "signal", "timer", "paranoid=2")]:
            findings = self.standin_json(setup, "doctor", env={"STANDIN_MIRROR": "0"})
            self.assertEqual((findings["method"], statuses(findings)[name]), (method, "refused"))
            self.assertIn(remedy, detail(findings, name))

    def test_selftest_passes_right_hardware_and_fails_wrong(self):
        found = statuses(self.standin_json("zen4 6.14 2", "doctor", "--selftest", env={"STANDIN_MIRROR": "0"}, status=None))
        for test in ["address", "code", "level", "latency", "stores", "fetches"]:
            self.assertEqual(found["ibs", test], "pass", test)
        found = statuses(self.standin_json("neoverse 6.1 2", "doctor", "--selftest", env={"STANDIN_MIRROR": "8"}, status=1))
        self.assertEqual([found["spe", test] for test in ["address", "stores", "level"]], ["fail", "fail", "pass"])

    def test_judges_a_saved_machine_by_its_files(self):
        findings = self.json("doctor", "--sysroot", self.saved("zen5 6.14 2"))
        self.assertEqual((findings["cpu"], findings["method"]), ("AuthenticAMD-26-2-1", "ibs"))
        self.assertNotIn("works", statuses(findings).values())
        self.assertEqual(statuses(self.json("doctor", "--sysroot", self.saved("zen5 6.2 2")))["ibs"], "refused")
        self.assertIn("hypervisors", detail(self.json("doctor", "--sysroot", self.saved("skylake-guest 6.1 2")), "pebs"))
        self.assert_refuses(["doctor", "--selftest", "--sysroot", self.saved("zen5 6.2 2")], "this machine only")


class Uncore(uncore.Case):
    def test_selftest_compares_with_the_2_gib_that_it_reads(self):
        for bandwidth, mesh, wanted in [(1, 0.5, r"bandwidth +1 of 1\n  mesh +0 of 1; failed: data\n"),
                                        (2, 1, r"bandwidth +0 of 1; failed: reads\n  mesh +1 of 1\n")]:
            server = uncore.Server(self.folder / str(bandwidth), uncore.SKX)
            for channel in range(2):
                server.add_pmu(f"uncore_imc_{channel}")
                server.count(f"uncore_imc_{channel}", 0, 0x304, bandwidth * 2**30 // 64)
            die = uncore.Die(server, 0, 0x0fffffff)
            for controller in uncore.CONTROLLERS:
                die.send(controller, (3, 2), int(mesh * 2**30) // 32)
            done = self.standin(server, "doctor", "--selftest", env={"TMPDIR": str(self.folder / "none")}, status=1)
            self.assertRegex(done.stdout, wanted)
            self.assertRegex(done.stdout, "workloads +absent +cannot put a program in")


class Capture(standin.Case):
    def test_holds_nothing_private(self):
        self.stallmap("doctor", "--capture")
        root = self.folder / "stallmap-sysroot"
        self.assertEqual(sorted(os.listdir(root / "proc")), ["cpuinfo", "meminfo", "self", "stat", "sys"])
        self.assertNotRegex((root / "proc/self/status").read_text(), "Uid|Gid|Pid|Groups")
        for path in root.rglob("*"):
            self.assertNotIn(path.name, ["hostname", "ppin"])
            if path.is_file():
                self.assertNotIn(socket.gethostname(), path.read_text().splitlines(), path)
        self.assertEqual(self.stallmap("doctor", "--dry-run", "--sysroot", root).stdout, self.stallmap("doctor", "--dry-run").stdout)
        self.assert_refuses(["doctor", "--capture"], "not empty")
        self.assert_refuses(["doctor", "--capture", "stallmap-sysroot/proc/cpuinfo"], "Not a directory")

    def assert_reads_the_same(self, root, *commands):
        copy = self.folder / f"{root.name}-copy"
        self.stallmap("doctor", "--sysroot", root, "--capture", copy)
        for command in commands:
            self.assertEqual(self.stallmap(*command, "--sysroot", copy).stdout, self.stallmap(*command, "--sysroot", root).stdout)
        return copy

    def test_keeps_the_pmus_and_drops_serial_numbers(self):
        root = self.saved("alder-lake 6.1 2")
        (root / "sys/devices/system/cpu/cpu0/topology/ppin").write_text("0x5ec2e7\n")
        with open(root / "proc/cpuinfo", "a") as cpuinfo:
            cpuinfo.write("Serial\t\t: 5ec2e7\n")
        copy = self.assert_reads_the_same(root, ["doctor", "--dry-run"], ["encode", "cpu_atom/mem-stores/"])
        self.assertFalse([path for path in copy.rglob("*") if path.is_file() and "5ec2e7" in path.read_text()])

    def test_keeps_a_real_topology(self):
        with tarfile.open(harness.data("sysfs/hwloc-offline-cpu0-node0.tar.bz2")) as archive:
            archive.extractall(self.folder / "real")
        self.assert_reads_the_same(next((self.folder / "real").iterdir()), ["doctor", "--dry-run"])


if __name__ == "__main__":
    harness.main()
