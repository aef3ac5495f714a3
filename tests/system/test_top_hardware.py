"""What `top` takes from a PMU and from resctrl, through the stand-in kernels."""

import errno
import json
import threading
import time

import harness
import pmus
import screens
import standin
import uncore
from top_case import TopCase

HARDWARE, RAW, CYCLES, INSTRUCTIONS = 0, 4, 0, 1
PID, TID = 5000010, 5000011  # beyond the largest that Linux gives
# The vendors' codes for demand reads from remote and from local DRAM.
READS = {
    "GenuineIntel-6-1A-5 GenuineIntel-6-2E-6": ("1b7/2011", "1b7/4011"),
    "GenuineIntel-6-2C-2": ("1b7/2011", "1bb/5011"),
    "GenuineIntel-6-2F-2": ("1b7/2011", "1bb/4011"),
    "GenuineIntel-6-2D-7 GenuineIntel-6-3E-4": ("1b7/67f800001", "1bb/600400001"),
    "GenuineIntel-6-3F-2": ("1b7/63f800001", "1bb/600400001"),
    "GenuineIntel-6-4F-1": ("1b7/63bc00001", "1bb/604000001"),
    "GenuineIntel-6-55-4 GenuineIntel-6-55-7": ("1b7/63b800001", "1bb/604000001"),
    "GenuineIntel-6-6A-6 GenuineIntel-6-6C-1": ("1b7/738000001", "1bb/104000001"),
    "GenuineIntel-6-8F-8 GenuineIntel-6-CF-2 GenuineIntel-6-AD-1 GenuineIntel-6-AE-1": ("12a/738000001", "12b/104000001"),
    "GenuineIntel-6-AF-3": ("1b7/730000001", "2b7/184000001"),
    "GenuineIntel-6-DD-0": ("1b7/730000001", "2b7/784000001"),
    "AuthenticAMD-23-1-2 AuthenticAMD-23-31-0 AuthenticAMD-25-1-1 AuthenticAMD-25-11-1 AuthenticAMD-26-2-1": ("4043", "843"),
}
SKYLAKE = READS["GenuineIntel-6-55-4 GenuineIntel-6-55-7"]


class Counted(uncore.Case, screens.Case):
    def server(self, cpu=uncore.SKX, reads=SKYLAKE, cpuinfo=None):
        """In each interval the thread on node 1 does twice what the one on node 0 does, but no more local reads."""
        server = uncore.Server(self.folder / cpu, cpu, sockets=2)
        pmus.add_pmu(server.root, "cpu", RAW, pmus.AMD_CORE if "AMD" in cpu else pmus.INTEL_CORE)
        stat = " (server) S 1" + " 0" * 15 + " 2 0 9 0 256"
        pmus.write(server.root / "proc", {f"{PID}/stat": f"{PID}{stat}", "sys/kernel/perf_event_paranoid": 2,
                                          **{f"{PID}/task/{tid}/stat": f"{tid}{stat}" for tid in (PID, TID)},
                                          **({"cpuinfo": cpuinfo} if cpuinfo else {})})
        for node, tid in enumerate((PID, TID)):
            for kind, codes, count in [(RAW, reads[0], 200_000 * (node + 1)), (RAW, reads[1], 100_000),
                                       (HARDWARE, str(CYCLES), 100_000_000 * (node + 1)),
                                       (HARDWARE, str(INSTRUCTIONS), 40_000_000 * (node + 1))]:
                for code in codes.split("+") if codes else ():
                    config, _, config1 = code.partition("/")
                    server.lines.append(f"{kind} {node} {config} {config1 or 0} {tid} {count // len(codes.split('+'))}")
        return server

    def batch(self, server, *arguments, **options):
        done = self.standin(server, "top", "--format", "json", "--count", 2, "--interval", 0.001, *arguments, **options)
        document = json.loads(done.stdout.splitlines()[1])
        return document, document["processes"][0], " ".join(document["notes"])

    def check(self, server, *arguments):
        document, process, notes = self.batch(server, *arguments)
        self.assertEqual([process[key] for key in ("rma", "lma", "remote_share", "cycles", "instructions")],
                         [600_000, 200_000, 0.75, 300_000_000, 120_000_000])
        self.assertEqual([(node["rma"], node["lma"]) for node in document["nodes"]], [(200_000, 100_000), (400_000, 100_000)])
        return notes

    def test_every_x86_platform(self):
        for cpus, reads in READS.items():
            for cpu in cpus.split():
                with self.subTest(cpu):
                    notes = self.check(self.server(cpu, reads))
                    self.assertEqual("took turns" in notes, reads[1] == "1b7/4011")
                    self.assertEqual("LMA: hits in a remote cache too" in notes, reads[1] == "1bb/5011")

    def test_power(self):
        for version, reads in {"004d": ("3c04a+4c04c", "2c048"), "004e": ("3c04a+4c04c", "2c048"),
                               "0080": ("d4040000003c040+f4040000004c040", "94040000002c040")}.items():
            with self.subTest(version):
                self.check(self.server(f"Power-0-{version}-0", reads, f"cpu\t: POWER\nrevision\t: 2.2 (pvr {version} 0202)"))

    def test_neoverse_has_no_event_for_local_reads(self):
        cpuinfo = "processor\t: 0\nCPU implementer\t: 0x41\nCPU variant\t: 0x0\nCPU part\t: 0xd4f\nCPU revision\t: 1"
        _, process, notes = self.batch(self.server("Arm-0-0-0", ("31", None), cpuinfo))
        self.assertEqual((process["rma"], process["lma"], process["cycles"]), (600_000, None, 300_000_000))
        self.assertRegex(notes, "timer samples.* LMA: .* RMA: data from another chip")

    def test_a_higher_precision_gives_the_same(self):
        self.check(self.server(), "-s", "high")

    def test_it_warns_of_sub_numa_clustering(self):
        server = self.server()
        self.assertNotIn("same socket", self.batch(server)[2])
        pmus.write(server.root, {"sys/devices/system/cpu/cpu1/topology/physical_package_id": 0})
        self.assertIn("same socket", self.batch(server)[2])
        server = self.server("GenuineIntel-6-8F-8", ("12a/738000001", "12b/104000001"))
        pmus.write(server.root, {"sys/devices/system/cpu/cpu1/topology/physical_package_id": 0})
        self.assertNotIn("same socket", self.check(server))

    def test_without_permission(self):
        _, process, notes = self.batch(self.server(), env={"STANDIN_ERRNO": str(errno.EACCES)})
        self.assertEqual((process["remote_share"], process.get("rma")), (None, None))
        self.assertRegex(notes, "need no permission.* No RMA, LMA or CPI: ")

    def start(self, server):
        self.launch(uncore.STANDIN, "top", "--interval", 0.1, env=server.environment())
        self.expect("Processes")

    def test_ratios_and_traffic_on_the_screen(self):
        server = self.server()
        for pmu, read, write in ("uncore_imc_0", 0x304, 0xc04), ("uncore_imc_1", 0x304, 0xc04), ("uncore_upi_0", 0xf03, 0xf02):
            server.add_pmu(pmu)
            server.count(pmu, 1, read, 9_000_000)
            server.count(pmu, 1, write, 900_000)
        self.start(server)
        self.window("r", "Processes", rf"{PID} server +600\.0 +200\.0 +3\.0 +2\.50 .* 75\.0 ")
        self.window("i", "Processes, per", rf"{PID} server +5\.0 +1\.7 +3\.0 +2\.50 ")
        self.window("Enter", "Nodes of process", r"^ +0 +5\.0 +2\.5 +200\.0 +100\.0 +2\.0 +2\.50 ",
                    r"^ +1 +5\.0 +1\.3 +400\.0 +100\.0 +4\.0 +2\.50 ")
        self.window("Enter", "Threads", rf"{TID} server +5\.0 +1\.3 +400\.0 +100\.0 +4\.0 +2\.50 ")
        self.window("n", "Nodes", r"^ +1 .* 400\.0 +100\.0 +4\.0 .* 80\.0 1,3$")
        self.window("Down Enter", "Node 1", r"controllers read, MB/s +1152\.0", r"controllers written, MB/s +115\.2",
                    r"Link 0 received, MB/s +64\.0", r"Link 0 sent, MB/s +6\.4")

    def test_resctrl_bandwidth_is_a_rate(self):
        server = self.server()
        group = server.root / "sys/fs/resctrl/batch/mon_groups/jobs/mon_data/mon_L3_00"
        pmus.write(server.root, {f"proc/{tid}/cpu_resctrl_groups": "res:/batch\nmon:jobs" for tid in (PID, TID)})
        (server.root / "sys/fs/resctrl/mon_groups").mkdir(parents=True)
        pmus.write(group, {"llc_occupancy": 5 << 20})
        ended, began = threading.Event(), time.monotonic()

        def count():
            while not ended.wait(0.002):
                for name, mebibytes in ("mbm_total_bytes", 550), ("mbm_local_bytes", 150):
                    (group / "new").write_text(str(int((time.monotonic() - began) * mebibytes * 2**20)))
                    (group / "new").rename(group / name)

        counter = threading.Thread(target=count)
        counter.start()
        self.addCleanup(counter.join)
        self.addCleanup(ended.set)
        self.start(server)
        self.press("o")
        self.expect(r"server +600\.0 +200\.0 +5\.0 ", "batch/mon_groups/jobs")
        self.press("p")
        self.expect(r"server +600\.0 +200\.0 +5\d\d\.\d +1\d\d\.\d ")


class Sampled(TopCase, standin.Case, screens.Case):
    def loads(self, subject):
        """In each interval, 30 loads of 300 cycles and 10 of 700 at 2 GHz; the 60 of 40 cycles are too quick to count."""
        return {"STANDIN_LOADS": " ".join(f"{subject.pid} {cpu} {count} {subject.code} {subject.table + 2**20} {cycles}"
                                          for cpu, count, cycles in ((0, 30, 300), (2, 10, 700), (1, 60, 40)))}

    def test_latency_by_each_sampler(self):
        subject = self.subject("sleep")
        for setup, method in {"skylake-sp 6.1 2": "pebs", "sapphire-rapids 6.1 2": "pebs", "sierra-forest 6.1 2": "pebs",
                              "zen3 6.1 0": "ibs", "zen5 6.15 2": "ibs"}.items():
            with self.subTest(setup):
                document = self.standin_json(setup, "top", "-p", subject.pid, "--count", 1, "--interval", 0.001,
                                             env=self.loads(subject))
                table, = document["processes"][0]["objects"]
                self.assertEqual((table["name"], table["samples"], table["latency_ns"]), ("global_table", 40, 200))
                self.assertIn(f"samples by {method}", " ".join(document["notes"]))

    def test_says_when_it_counts_user_mode_only(self):
        for paranoid in (1, 2):
            document = self.standin_json(f"skylake-sp 6.1 {paranoid}", "top", "--count", 1, "--interval", 0.001)
            self.assertEqual("user mode only" in " ".join(document["notes"]), paranoid == 2, document["notes"])

    def test_latency_on_the_screen(self):
        subject, setup = self.subject("sleep"), "sapphire-rapids 6.1 2"
        self.launch(harness.BUILD / "test/stallmap-standin", "top", "-p", subject.pid, "--interval", 0.1,
                    env={"STANDIN": setup, "STANDIN_ROOT": self.sysroot(setup), **self.loads(subject)})
        self.expect("Processes")
        self.window("l", "Memory areas", r"32 MiB +100\.0 +200 ", "40 samples by pebs")
        self.window("d", "Home nodes", r"^ +[-\d]+ +100\.0 +200 ")
        self.window("b c", "Call chains", r"100\.0 read_table")


if __name__ == "__main__":
    harness.main()
