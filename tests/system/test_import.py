"""`report` on perf.data files and IBS dumps, with `perf script` as the oracle where perf can read the file."""

import csv
import os
import re
import struct

import harness
import made_up
import standin

LEVELS = {"L1": "L1", "LFB/MAB": "fill buffer", "LFB": "fill buffer", "L2": "L2", "L3": "L3"}
TLBS = {"L1 or L2 hit": "hit", "L2 miss": "miss"}
# The number of samples in files that Debian 12's perf cannot read, by counting their records.
NEWER = {"hotspot-format-lost-group-read.data": 34, "lpd-sleep.data": 7, "quipper-piped.intel_pt-4.14.data": 11}


class Case(standin.Case):
    def path(self, source):
        if not isinstance(source, bytes):
            return source
        (self.folder / "made.data").write_bytes(source)
        return "made.data"

    def samples(self, source, *columns, options=()):
        """`source` is a path or bytes."""
        self.done = self.stallmap("report", self.path(source), "--by", "sample", "--format", "csv", *options)
        return [tuple(row[name] for name in columns) for row in csv.DictReader(self.done.stdout.splitlines())]

    def perf_script(self, path, fields, *options):
        """Its lines, or None if perf cannot read the file."""
        harness.need("perf")
        done = self.execute("perf", "script", "-f", "-i", path, "-F", fields, "-G", "--ns", *options, status=None,
                            env={"HOME": str(self.folder)})
        return None if done.returncode else done.stdout.splitlines()


class RealFiles(Case):
    def test_pebs_samples_agree_with_perf(self):
        paths = sorted(harness.data("perfdata/mem").iterdir())
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path.name):
                pattern = r" *(\d+) +(\d+)\.(\d+): +(\w+) .*\|OP LOAD\|LVL (\S+)[^|]* hit\|.*\|TLB ([^|]*)\|.* (\d+)$"
                theirs = [re.match(pattern, line).groups() for line in self.perf_script(path, "tid,time,addr,data_src,weight")]
                wanted = [(tid, str(int(seconds + nanoseconds)), "0x" + address, weight, LEVELS[level], TLBS[tlb])
                          for tid, seconds, nanoseconds, address, level, tlb, weight in theirs]
                self.assertEqual(self.samples(path, "tid", "time", "address", "weight", "level", "tlb"), wanted)

    def test_sample_counts_agree_with_perf(self):
        for path in sorted(harness.data("perfdata/ordinary").iterdir()):
            with self.subTest(path.name):
                report = self.json("report", path)
                total = report["samples"]["total"] + sum(int(count.replace(",", "")) for warning in report["warnings"]
                                                         for count in re.findall(r"; ([\d,]+) of .* left out", warning))
                if path.name in NEWER:
                    self.assertEqual(total, NEWER[path.name])
                elif (theirs := self.perf_script(path, "tid", "--no-itrace")) is not None:
                    self.assertEqual(total, len(theirs))
                else:
                    self.assertGreater(total, 0)

    def test_a_file_without_addresses_names_the_command(self):
        done = self.stallmap("report", harness.data("perfdata/ordinary/ubench-skx-6126-all_loads-precise.data"))
        self.assertIn("code view", done.stdout)
        self.assertIn("perf mem record", done.stderr)

    def test_another_machines_binaries_take_one_note(self):
        [note] = self.json("report", harness.data("perfdata/mem/pebs-skx-8173m-weight_struct.data"))["notes"]
        self.assertRegex(note, r"^\w+, \w+ and \d more have no names: cannot read .*perf archive")

    def test_events_are_named_even_where_the_file_does_not(self):
        for name, events in ("piped.hw_and_sw-3.4", "cycles, branch-misses, cpu-clock"), ("intel_pt-4.14", "cycles"):
            self.assertEqual(self.json("report", harness.data(f"perfdata/ordinary/quipper-{name}.data"))["method_reason"], events)

    def test_a_real_file_cut_anywhere_gives_its_first_samples_or_a_reason(self):
        path = harness.data("perfdata/mem/pebs-ivb-e5-2650v2-period4986.data")
        whole, wanted, counts = path.read_bytes(), self.samples(path, "time", "address", "weight"), []
        for size in range(1, len(whole), 997):
            done = self.stallmap("report", self.path(whole[:size]), status=None)
            self.assertRegex(done.stderr, r"byte \d+")
            self.assertIn(done.returncode, (0, 1))
            held = [] if done.returncode else self.samples(whole[:size], "time", "address", "weight")
            self.assertLessEqual(set(held), set(wanted))
            counts.append(len(held))
        self.assertEqual((counts, counts[-1]), (sorted(counts), len(wanted)))

    def test_a_toolkit_dump(self):
        rows = self.samples(harness.data("ibs-toolkit/synthetic/op-zen4.dat"), "address", "level", "weight", "hitm")
        self.assertEqual(len(rows), 15)
        self.assertEqual(rows[2:6], [("0x602040", "L2", "14", "0"), ("0x7f0000000040", "DRAM", "310", "0"),
                                     ("0x7f0000200080", "remote DRAM", "500", "0"), ("0x602080", "peer cache", "100", "1")])


class LocalPerf(Case):
    def record(self, *options, program=("true",), env=None, **more):
        harness.need("perf")
        done = self.execute("perf", "record", "--no-bpf-event", "-N", *options, "--", *program, status=None, env=env, **more)
        if done.returncode:
            self.skipTest(f"perf cannot record here: {done.stderr[-200:]!r}")
        return done

    def test_every_form_agrees_with_perf(self):
        for name, *options in (["file"], ["zstd", "-z"], ["folder", "--threads"], ["both", "--threads", "-z"],
                               ["two", "-e", "minor-faults:u"], ["stacks", "--call-graph", "dwarf,512"], ["-"]):
            with self.subTest(name):
                done = self.record("-e", "page-faults:u", "-d", "-c", "1", "-o", name, *options, errors=None,
                                   program=["sh", "-c", "ls / >/dev/null & ls /usr >/dev/null; wait"])
                path = self.path(done.stdout if name == "-" else name)
                theirs = [line.replace(".", "").replace(":", "").split() for line in self.perf_script(path, "tid,time,addr,event")
                          if "minor-faults" not in line]
                ours = self.samples(path, "time", "tid", "address", options=["--event", "page-faults"])
                self.assertGreater(len(ours), 100)
                self.assertEqual(sorted(ours), sorted((str(int(time)), tid, "0x" + address) for tid, time, _, address in theirs))
                self.assertEqual(ours, sorted(ours, key=lambda row: int(row[0])))

    def test_the_suggested_timer_command_names_a_global(self):
        self.record("-d", "-e", "cpu-clock:u", "--user-regs", "-o", "perf.data", program=[harness.compiled("workloads/sharing.c"), "true"],
                    env={"SCALE": "10"})
        report = self.json("report", "perf.data")
        self.assertEqual((report["method"], report["objects"][0]["name"]), ("timer", "total"))


class MadeUpFiles(Case):
    def test_every_form_comes_out_in_time_order(self):
        wanted = [(str(10 * n), hex(0x600000 + 64 * n), str(n), "L2") for n in range(1, 10)]
        for perf in made_up.pebs_run(), made_up.pebs_run().compressed(81), made_up.pebs_run().compressed(83):
            for data in perf.as_file(), perf.as_pipe(), perf.as_pipe() + b"[ perf record: Woken up 1 times ]\n":
                self.assertEqual(self.samples(data, "time", "address", "weight", "level"), wanted)
                self.assertEqual(self.done.stderr, "")

    def test_an_instruction_stays_one_row_among_more_than_the_namer_keeps(self):
        perf, others = made_up.Perf("x86_64", "GenuineIntel,6,85,4"), 270000
        perf.event("cpu-clock", 1)
        perf.start()
        perf.mapping(0x1000000, 0x100000, "/made/large", 5)
        for time, offset in enumerate([0, *range(1, others + 1), 0], 10):
            perf.sample(time, 0x1000000 + offset)
        first, second = self.json("report", self.path(perf.as_file()), "--by", "code", "--top", 2)["code"]
        self.assertEqual((first["function"], first["samples"], second["samples"]), ("large+0x0", 2, 1))

    def test_ibs_comes_from_the_raw_registers(self):
        self.assertEqual(self.samples(made_up.ibs_run().as_file(), "address", "size", "weight", "level", "hitm"),
                         [("", "", "", "", ""), ("0x600014", "8", "300", "remote DRAM", "0"),
                          ("0x60001e", "8", "300", "peer cache", "1"), ("", "", "250", "missed L3", "0")])

    def test_spe_follows_context_switches(self):
        for data in made_up.spe_run().as_file(), made_up.spe_run().as_pipe():
            self.assertEqual(self.samples(data, "time", "pid", "tid", "address", "weight", "level", "tlb"),
                             [("1200", "100", "100", "0x600000", "300", "DRAM", "hit"),
                              ("1600", "100", "101", "0x600080", "12", "L2", "hit"),
                              ("1800", "100", "100", "0x6000c0", "12", "missed L1", "miss")])

    def test_a_program_that_is_newer_than_the_file_lends_no_names(self):
        harness.need("nm")
        program = self.folder / "prog"
        program.write_bytes(harness.compiled("workloads/compute.c", "-O2", "-no-pie", "-Wl,--build-id=none").read_bytes())
        perf = made_up.pebs_run()
        perf.mapping(0x401000, 0x1000, str(program), 100, offset=0x1000)
        perf.sample(101, int(re.search(r"(\w+) T main", self.execute("nm", program).stdout)[1], 16), 0x600000, made_up.words(1, 0))
        self.assertEqual(self.samples(perf.as_file(), "function")[-1], ("main",))
        os.utime(self.folder / "made.data", (1000, 1000))
        self.assertNotIn("main", [row["function"] for row in self.json("report", "made.data", "--by", "code")["code"]])

    def test_a_build_id_keeps_another_file_from_lending_its_names(self):
        harness.need("nm")
        program = harness.compiled("workloads/compute.c", "-O2", "-no-pie", "-Wl,--build-id=0x" + "ab" * 16)
        main = int(re.search(r"(\w+) T main", self.execute("nm", program).stdout)[1], 16)
        for identity, named in (b"\xab" * 16, True), (b"\xcd" * 16, False):
            perf = made_up.pebs_run()
            perf.mapping(0x401000, 0x1000, str(program), 100, offset=0x1000)
            perf.build_id(str(program), identity)
            perf.sample(101, main, 0x600000, made_up.words(1, 0))
            self.assertEqual(self.samples(perf.as_file(), "function")[-1] == ("main",), named)
        kept = self.folder / ".debug/.build-id/cd" / ("cd" * 15) / "elf"
        kept.parent.mkdir(parents=True)
        kept.write_bytes(program.read_bytes().replace(b"\xab" * 16, b"\xcd" * 16))
        code = self.json("report", "made.data", "--by", "code", env={"HOME": str(self.folder)})["code"]
        self.assertIn("main", [row["function"] for row in code])

    def test_a_foreign_file_gets_its_offset_and_cause(self):
        for data in b"\x7fELF" + bytes(200), b"PERFILE3" + bytes(200), b"time,address\r\n":
            self.assert_refuses(["report", self.path(data)], "byte 0", "is not a recording, a perf.data file or an IBS dump")

    def test_losses_that_perf_restates_count_once(self):
        perf = made_up.timer_run()  # which lost 3
        perf.happening(13, made_up.words(5), 0)
        self.assertEqual(self.json("report", self.path(perf.as_file()))["samples"]["lost"], 5)

    def test_a_cut_file_gives_what_it_holds(self):
        perf = made_up.pebs_run()
        for whole in perf.as_file(), perf.as_pipe():
            size = whole.index(perf.records[7]) + 20  # within the fifth sample
            self.assertEqual(self.samples(whole[:size], "time"), [("10",), ("20",), ("30",), ("70",)])
            self.assertIn(f"cut off at byte {size}", self.done.stderr)
            self.assert_refuses(["report", self.path(whole[:100])], "cut off at byte 100")
        whole = perf.as_file()
        killed = whole[:48] + bytes(8) + whole[56:whole.index(perf.records[7])]
        self.assertEqual(len(self.samples(killed, "time")), 4)
        self.assertIn("before perf finished", self.done.stderr)
        self.assertEqual(len(self.samples(whole[:-10], "time")), 9)
        self.assertIn("cut off", self.done.stderr)

    def test_damage_gets_its_offset_and_cause(self):
        perf = made_up.pebs_run()
        whole, packed = perf.as_file(), made_up.pebs_run().compressed(81).as_file()
        sample, frame = whole.index(perf.records[4]), packed.index(b"\x28\xb5")
        for data, at, patch, offset, cause in [
                (whole, 0, b"2ELIFREP", 0, "big-endian"), (whole, 8, b"\xff" * 8, 8, "header claims"),
                (whole, 16, bytes(8), 16, "cannot take 0"), (whole, 32, b"\xf0" * 8, 32, "list of events"),
                (whole, 120 + 136, struct.pack("<Q", 1 << 60), 120, "ids"), (whole, sample + 6, bytes(2), sample, "size of 0"),
                (whole, sample + 6, b"\x10\0", sample, "does not fit"), (whole, sample + 6, b"\0\xf0", sample, "past the end"),
                (whole, sample, b"junk", sample, "type"), (packed, frame, b"\0", frame - 8, "unpacked")]:
            with self.subTest(cause):
                self.assert_refuses(["report", self.path(data[:at] + patch + data[at + len(patch):])], f"byte {offset}", cause)

    def test_our_own_dump_has_names(self):
        self.standin("zen4 6.14 2", "ibs", "record", "-o", "op.dat", standin.subject())
        objects = {entry["name"]: entry["samples"] for entry in self.json("report", "op.dat")["objects"]}
        self.assertEqual((objects["settings"], objects["journal"]), (200, 100))
        maps = self.folder / "op.dat.maps"
        maps.write_text(maps.read_text().replace("for the dump of", "for the dump of another"))
        self.assertIn("no memory maps", self.stallmap("report", "op.dat").stderr)


if __name__ == "__main__":
    harness.main()
