"""bandwidth against known counts for each generation."""

import csv
import errno
import io
import json

import harness
import pmus
import uncore

# The CPU, its channels, and the codes for reads and for writes.
INTEL = [("GenuineIntel-6-55-4", 6, [0x304], [0xc04]), ("GenuineIntel-6-55-7", 6, [0x304], [0xc04]),
         ("GenuineIntel-6-6A-6", 12, [0xf04], [0x3004]), ("GenuineIntel-6-8F-8", 8, [0xcf05], [0xf005]),
         ("GenuineIntel-6-CF-2", 8, [0xcf05], [0xf005]), ("GenuineIntel-6-AD-1", 12, [0xcf05, 0xcf06], [0xf005, 0xf006]),
         *((f"GenuineIntel-6-{model}", 8, [0xcf05, 0xcf06], [0xf005, 0xf006]) for model in ("AF-3", "B6-4", "DD-0"))]
ZEN1_FABRIC = {"event": "config:0-7,32-35,59-60", "umask": "config:8-15"}
ZEN4_FABRIC = {"event": "config:0-7,32-37", "umask": "config:8-15,24-27"}


def fabric(event, umask):
    return event & 0xff | event >> 8 << 32 | (umask & 0xff) << 8 | umask >> 8 << 24


def reads(socket, channel):
    return 1_000_000 * (socket + 1) + 1000 * channel


class Bandwidth(uncore.Case):
    def sockets(self, server):
        document = json.loads(self.standin(server, "bandwidth", "--interval", "0.01", "--format", "json").stdout)
        self.assertEqual(document["seconds"], 1)
        return document["sockets"]

    def intel(self, cpu, channels, read_codes, write_codes):
        server = uncore.Server(self.folder / cpu, cpu, sockets=2)
        server.add_pmu("uncore_imc_free_running_0")
        for channel in range(channels):
            server.add_pmu(f"uncore_imc_{channel}")
            for socket in (0, 1):
                for code in read_codes:
                    server.count("uncore_imc_free_running_0", socket, code, 77)
                    server.count(f"uncore_imc_{channel}", socket, code, reads(socket, channel))
                for code in write_codes:
                    server.count(f"uncore_imc_{channel}", socket, code, 500)
        for link in range(3):
            server.add_pmu(f"uncore_upi_{link}")
            for socket in (0, 1):
                server.count(f"uncore_upi_{link}", socket, 0xf02, 9000 * (link + socket))
                server.count(f"uncore_upi_{link}", socket, 0xf03, 9)
        return server

    def test_intel_generations(self):
        for cpu, channels, read_codes, write_codes in INTEL:
            found = self.sockets(self.intel(cpu, channels, read_codes, write_codes))
            self.assertEqual([socket["id"] for socket in found], [0, 1])
            for number, socket in enumerate(found):
                read = [64 * len(read_codes) * reads(number, channel) for channel in range(channels)]
                written = 64 * len(write_codes) * 500
                self.assertEqual([(c["read_bytes"], c["write_bytes"]) for c in socket["channels"]], [(r, written) for r in read], cpu)
                self.assertEqual((socket["read_bytes"], socket["bytes"], socket["estimated"]),
                                 (sum(read), sum(read) + channels * written, False))
                self.assertEqual([(link["sent_bytes"], link["received_bytes"]) for link in socket["links"]],
                                 [(64000 * (link + number), 64) for link in range(3)])

    def test_xeon_max_adds_its_hbm_at_32_bytes_a_command(self):
        server = self.intel(*INTEL[3])
        for box in range(4):
            server.add_pmu(f"uncore_hbm_{box}")
            server.count(f"uncore_hbm_{box}", 0, 0xcf05, 1000 * box)
            server.count(f"uncore_hbm_{box}", 0, 0xf005, 10)
        socket = self.sockets(server)[0]
        self.assertEqual([(c["pmu"], c["read_bytes"], c["write_bytes"]) for c in socket["channels"][8:]],
                         [(f"uncore_hbm_{box}", 32000 * box, 320) for box in range(4)])
        self.assertEqual(socket["read_bytes"], sum(64 * reads(0, channel) for channel in range(8)) + 32000 * 6)
        self.assertIn("channel 8 (HBM)", self.standin(server, "bandwidth", "--interval", "0.01").stdout)

    def test_zen_3_takes_turns_and_cannot_tell_reads_from_writes(self):
        server = uncore.Server(self.folder, "AuthenticAMD-25-1-1")
        server.add_pmu("amd_df", ZEN1_FABRIC)
        for channel in range(8):
            server.count("amd_df", 0, fabric(0x07 + 0x40 * channel, 0x38), 3000 * channel)
        server.count("amd_df", 0, fabric(0x807, 0x02), 300)
        socket, = self.sockets(server)
        self.assertEqual([c["bytes"] for c in socket["channels"]], [64 * 3000 * channel for channel in range(8)])
        self.assertEqual((socket["read_bytes"], socket["write_bytes"], socket["estimated"]), (None, None, True))
        self.assertEqual([(link["sent_bytes"], link["received_bytes"]) for link in socket["links"]],
                         [(0, None), (9600, None), (0, None), (0, None)])
        self.assertRegex(self.standin(server, "bandwidth", "--interval", "0.01").stdout, r"all channels +- +- +5\.4  ~\n")

    def test_zen_4_and_5_on_the_fabric(self):
        for cpu, read_masks, write_masks in (("AuthenticAMD-25-11-1", [0x7fe, 0xbfe], [0x7ff, 0xbff]),
                                             ("AuthenticAMD-26-2-1", [0xffe], [0xfff])):
            server = uncore.Server(self.folder / cpu, cpu)
            server.add_pmu("amd_df", ZEN4_FABRIC)
            for channel in range(12):
                for umask in read_masks + write_masks:
                    server.count("amd_df", 0, fabric(0x1f + 0x40 * channel, umask), 12600 * (channel if umask in read_masks else 1))
            self.assertEqual([(c["read_bytes"], c["write_bytes"]) for c in self.sockets(server)[0]["channels"]],
                             [(64 * 12600 * channel * len(read_masks), 64 * 12600 * len(write_masks)) for channel in range(12)])

    def test_the_links_of_zen_5(self):
        server = uncore.Server(self.folder, "AuthenticAMD-26-2-1")
        server.add_pmu("amd_df", ZEN4_FABRIC)
        server.add_pmu("amd_umc_0")
        server.count("amd_df", 0, fabric(0xd5f, 0xf3f), 30)
        server.count("amd_df", 0, fabric(0xe9f, 0xf3e), 60)
        self.assertEqual([(link["received_bytes"], link["sent_bytes"]) for link in self.sockets(server)[0]["links"]],
                         [(1920, 0), *[(0, 0)] * 4, (0, 3840)])

    def test_zen_prefers_its_memory_controllers(self):
        server = uncore.Server(self.folder, "AuthenticAMD-25-11-1", sockets=2)
        server.add_pmu("amd_df", ZEN4_FABRIC)
        server.count("amd_df", 1, fabric(0xb9f, 0xf3e), 10)
        for box in range(24):
            server.add_pmu(f"amd_umc_{box}", cpus=[box // 12])
            server.count(f"amd_umc_{box}", box // 12, 0x10a, box)
            server.count(f"amd_umc_{box}", box // 12, 0x20a, 1)
        second = self.sockets(server)[1]
        self.assertEqual([(c["id"], c["read_bytes"], c["write_bytes"]) for c in second["channels"]],
                         [(channel, 64 * (12 + channel), 64) for channel in range(12)])
        self.assertEqual(second["links"][1]["sent_bytes"], 640)

    def test_an_unlisted_cpu_uses_the_kernels_names(self):
        server = uncore.Server(self.folder, "GenuineIntel-6-4F-1")
        server.add_pmu("uncore_imc_0", pmus.BOX, {"cas_count_read": "event=4,umask=3", "cas_count_write": "event=4,umask=12",
                                                  **{f"cas_count_{way}.scale": "6.103515625e-5" for way in ("read", "write")}})
        server.count("uncore_imc_0", 0, 0x304, 1000)
        self.assertEqual(self.sockets(server)[0]["read_bytes"], 64000)

    def test_intervals_and_a_command(self):
        server = self.intel(*INTEL[0])
        done = self.standin(server, "bandwidth", "--interval", "0.01", "--count", 3, "--format", "csv")
        rows = [row for row in csv.DictReader(io.StringIO(done.stdout)) if (row["socket"], row["kind"]) == ("0", "memory")]
        self.assertEqual([(float(row["time"]), row["in_bytes"]) for row in rows], [(t, "384960000") for t in (1, 2, 3)])
        done = self.standin(server, "bandwidth", "--", "sh", "-c", "echo mine; exit 3", status=3)
        self.assertEqual(done.stdout, "mine\n")
        self.assertRegex(done.stderr, r"all channels +385\.0 +0\.2 +385\.2\n")
        (self.folder / "kept").write_text("earlier")
        self.standin(server, "bandwidth", "-o", "kept", "--", "no-such-program", status=127)
        self.assertEqual((self.folder / "kept").read_text(), "earlier")

    def test_dry_run(self):
        plan = self.json("bandwidth", "--sysroot", self.intel(*INTEL[3]).root, "--dry-run")
        self.assertEqual(len(plan), 2 * 2 * (8 + 3))
        self.assertEqual({(row["config"], row["cpu"]) for row in plan},
                         {(code, cpu) for code in ("0xcf05", "0xf005", "0xf02", "0xf03") for cpu in (0, 1)})

    def test_it_says_what_is_missing(self):
        server = self.intel(*INTEL[0])
        pmus.write(server.root, {"proc/sys/kernel/perf_event_paranoid": 2})
        done = self.standin(server, "bandwidth", "--", "touch", "ran", env={"STANDIN_ERRNO": str(errno.EACCES)}, status=125)
        self.assertRegex(done.stderr, "EACCES.*perf_event_paranoid=0.*need less")
        self.assertFalse((self.folder / "ran").exists())
        uncore.Server(self.folder / "vm", uncore.SKX)
        self.assert_refuses(["bandwidth", "--sysroot", "vm", "--dry-run"], "uncore_imc", "virtual machine", "work without")


if __name__ == "__main__":
    harness.main()
