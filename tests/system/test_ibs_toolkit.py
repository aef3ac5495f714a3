"""`ibs decode` against the toolkit's own CSVs and objdump, and `ibs record` through the stand-in kernel."""

import csv
import re
import signal
from collections import Counter

import harness
import standin
from made_up import DRAM_LOAD, fetch_dump, op_dump

ANNOTATION = ["Source_Line", "Binary_Offset", "Opcode", "Instruction"]


class Case(standin.Case):
    def decode(self, dump, *options):
        """The rows as dictionaries. `dump` is a path or bytes."""
        if isinstance(dump, bytes):
            (self.folder / "made.dat").write_bytes(dump)
            dump = "made.dat"
        flags = ("-f", "-g") if (self.folder / dump).read_bytes().startswith(b"IBS Fetch") else ("-i", "-o")
        self.done = self.stallmap("ibs", "decode", flags[0], dump, flags[1], "-", *options)
        return list(csv.DictReader(self.done.stdout.splitlines()))

    def column(self, dump, name, *options):
        return [row[name] for row in self.decode(dump, *options)]


class Decode(Case):
    def corrected(self, name):
        """The toolkit's CSV with the right value wherever one of its four defects applies."""
        heading, *rows = [line.split(",") for line in
                          harness.data(f"ibs-toolkit/synthetic/{name}.csv").read_text().splitlines()]

        def correct(row, column, old, new):
            self.assertEqual(rows[row][heading.index(column)], old)
            rows[row][heading.index(column)] = new

        if name == "op-fam16h":  # three dashes under one heading
            at = heading.index("NbIbsReqSrc")
            rows = [row[:at] + row[at + 2:] if row[at:at + 3] == ["-"] * 3 else row for row in rows]
        if name.startswith("op") and "fork" not in name:
            correct(11, "IbsOpReturn", "1", "0")  # a mispredicted branch, not a return
        if name == "op-fam15h-m01":
            correct(14, "IbsDcMabHit", "0", "1")  # a real miss, which erratum 717 does not touch
        if "IbsOpMemWidth" in heading:
            correct(3 if "fork" in name else 4, "IbsOpMemWidth", "Reserved-6", "32")
        if name == "op-zen4":
            correct(7, "DataSrc", "Reserved-1", "local_L3")
            correct(7, "CacheHitSt", "-", "M")
            correct(9, "DataSrc", "-", "CXL")
            correct(9, "RmtNode", "-", "same_node")
        return [",".join(row) for row in [heading, *rows]]

    def test_the_toolkits_own_output(self):
        dumps = sorted(harness.data("ibs-toolkit/synthetic").glob("*.dat"))
        self.assertEqual(len(dumps), 10)
        for dump in dumps:
            with self.subTest(dump.stem):
                self.decode(dump)
                self.assertEqual(self.done.stdout.splitlines(), self.corrected(dump.stem))
                self.assertEqual(self.done.stderr, "")

    def test_erratum_717_hides_the_bit_on_hits(self):
        dump = op_dump([dict(data3=1 | 1 << 16), dict(data3=DRAM_LOAD | 1 << 16)], 0x15, 1)
        self.assertEqual(self.column(dump, "IbsDcMabHit"), ["0", "1"])

    def test_zen3(self):
        ops = [dict(data2=2, data3=DRAM_LOAD), dict(data2=0x14, data3=DRAM_LOAD), dict(data2=3, data3=DRAM_LOAD | 1 << 21)]
        rows = self.decode(op_dump(ops, 0x19, 1))
        self.assertEqual([[row[name] for name in ("DataSrc", "CacheHitSt", "IbsL2Miss", "IbsOpDcMissOpenMemReqs")]
                          for row in rows],
                         [["other_core_cache", "-", "1", "0"], ["remote_cache", "-", "1", "0"], ["-"] * 4])
        (row,) = self.decode(fetch_dump([dict(ip=0), dict(ip=0x401000, control=1 << 51 | 1 << 53)], 0x19, 1))
        self.assertEqual((row["IbsIcMiss"], row["IbsL1TlbPgSz"]), ("-", "16 KB"))

    def test_every_record_size_at_every_length(self):
        for size in 104, 112, 120:
            for count in 0, 1, 2, 13, 14, 15, 2000:
                with self.subTest(size=size, count=count):
                    dump = op_dump([dict(tsc=n) for n in range(count)], size=size)
                    self.assertEqual(self.column(dump, "TSC"), list(map(str, range(count))))
                    self.assertEqual(self.done.stderr, "")
        self.assertEqual(self.column(op_dump([{}, dict(tsc=2)], size=128), "TSC", "--record_size", "128"), ["1", "2"])

    def test_a_cut_dump_gives_what_it_holds(self):
        dump = op_dump([{}] * 5, size=120)[:-10]
        self.assertEqual(len(self.decode(dump)), 4)
        self.assertIn(f"cut off at byte {len(dump)}", self.done.stderr)

    def test_refusals_leave_the_output_alone(self):
        whole = op_dump([{}] * 3)
        for dump, words in [(b"TSC,CPU_Number\n", ["not an IBS dump", "byte 0"]), (b"", ["not an IBS dump"]),
                            (whole[:60], ["cut off at byte 60"]), (whole.replace(b"\n", b"\r\n"), ["copied as text"]),
                            (whole.replace(b"Version: 1", b"Version: 2"), ["version 2"]),
                            (whole.replace(b"0x17", b"0x6"), ["family"]), (fetch_dump([]), ["-f and -g"])]:
            with self.subTest(words):
                (self.folder / "in").write_bytes(dump)
                (self.folder / "out").write_text("kept")
                self.assert_refuses(["ibs", "decode", "-i", "in", "-o", "out"], *words)
                self.assertEqual((self.folder / "out").read_text(), "kept")
        (self.folder / "in").write_bytes(whole + bytes(104))
        self.assert_refuses(["ibs", "decode", "-i", "in", "-o", "out"], f"damaged at byte {len(whole)}")
        (self.folder / "in").write_bytes(whole)
        self.assert_refuses(["ibs", "decode", "-i", "in", "-o", "/dev/full"], "cannot write /dev/full")

    def test_usage(self):
        (self.folder / "in").write_bytes(op_dump([]))
        for arguments in ([], ["decode"], ["decode", "-i", "in"], ["decode", "-i", "in", "-o", "./in"], ["record", "true"],
                          ["record", "-o", "x"], ["record", "-o", "x", "-r", "100", "true"]):
            self.assert_refuses(["ibs", *arguments], "--help", status=2)
        self.assertIn("--op_sample_rate", self.stallmap("ibs", "record", "-h").stdout)


class Annotate(Case):
    def instructions(self, program, function):
        """(address, bytes, mnemonic) by objdump."""
        harness.need("objdump", "addr2line")
        listing = self.execute("objdump", "-w", f"--disassemble={function}", program).stdout
        return [(int(at, 16), code.replace(" ", ""), name)
                for at, code, name in re.findall(r"^ +(\w+):\t([\w ]+)\t(\w+)", listing, re.M)]

    def assert_annotated(self, rows, program, instructions):
        self.assertEqual([(row["Binary_Offset"], row["Opcode"]) for row in rows],
                         [(hex(at), "0x" + code) for at, code, _ in instructions])
        lines = self.execute("addr2line", "-e", program, *(hex(at) for at, _, _ in instructions)).stdout.splitlines()
        for row, line, (_, _, name) in zip(rows, lines, instructions):
            if line[0] == "/" and line[-1] != "?":
                self.assertEqual(row["Source_Line"].split("/")[-1], line.split("/")[-1].split()[0])
            if name in ("mov", "add", "call", "ret"):
                self.assertIn(name, row["Instruction"])
            self.assertEqual(row[None], [""])

    def test_a_toolkit_dump_of_a_program_at_any_address(self):
        for flags, bias in (["-pie"], 0x55D0C0DE7000), (["-no-pie"], 0):
            with self.subTest(flags):
                program = harness.compiled("workloads/fields.c", "-O2", "-g", *flags)
                instructions = self.instructions(program, "main")
                others = [dict(ip=bias + instructions[0][0], pid=7), dict(ip=0xFFFFFFFF81000000)]
                dump = op_dump([dict(ip=bias + at) for at, _, _ in instructions] + others, command="./fields -x",
                               directory=program.parent)
                rows = self.decode(dump, "--annotate")
                self.assert_annotated(rows[:-2], program, instructions)
                self.assertEqual({row[name] for row in rows[-2:] for name in ANNOTATION}, {"-"})
                self.assertIn(f"{len(instructions)} of {len(rows)}", self.done.stderr)

    def test_another_programs_addresses_get_no_names(self):
        program = harness.compiled("workloads/fields.c", "-O2", "-g", "-pie")
        dump = op_dump([dict(ip=0x55D0C0DE8100 + n) for n in range(20)])
        self.assertEqual(set(self.column(dump, "Source_Line", "--annotate", "--program", program)), {"-"})
        self.assert_refuses(["ibs", "decode", "-i", "made.dat", "-o", "-", "--annotate"], "/made/up/./demo")

    def test_libraries_from_the_loaders_log(self):
        program = harness.compiled("workloads/compute.c")
        log = self.execute(program, env={"LD_DEBUG": "files,libs", "SCALE": "1"}).stderr
        pid, base = re.search(r"(\d+):\s+file=libc.so.*generating.*\n.* base: (\w+)", log).groups()
        library = re.search(r"calling init: (.*libc.so.*)", log)[1]
        instructions = self.instructions(library, "getpid@@GLIBC_2.2.5") or self.instructions(library, "__getpid")
        self.assertTrue(instructions)
        (self.folder / "log").write_text("\ufeff" + log.replace("\n", "\r\n"))
        dump = op_dump([dict(ip=int(base, 16) + at, pid=int(pid)) for at, _, _ in instructions[:3]], command=program)
        self.assert_annotated(self.decode(dump, "--annotate", "--library_map", "log"), library, instructions[:3])

    def test_our_own_dump_follows_threads_and_children(self):
        program = standin.subject()
        self.standin("zen4 6.14 0", "ibs", "record", "-o", "op.dat", "-f", "fetch.dat", program)
        first = self.instructions(program, "scan")[0]
        for dump, count in ("op.dat", 700), ("fetch.dat", 80):
            rows = [row for row in self.decode(dump, "--annotate") if row["Binary_Offset"] == hex(first[0])]
            self.assertEqual(len(rows), count)
            self.assert_annotated(rows[-1:], program, [first])


class Record(Case):
    def record(self, setup, *arguments, **options):
        return self.standin(setup, "ibs", "record", *arguments, **options)

    def test_each_generation_and_way_in(self):
        for setup, extra in ("zen2 6.1 0", 200), ("zen3 6.2 1", 100), ("zen4 6.14 2", 0), ("zen5 6.14 0", 200):
            with self.subTest(setup):
                done = self.record(setup, "-o", "op.dat", "--fetch_file", "fetch.dat", standin.subject())
                self.assertEqual(done.stdout, "\nIBS sampling statistics:\n"
                                 f"op_samples,op_samples_lost,fetch_samples,fetch_samples_lost\n{1250 + extra},0,80,0\n")
                self.assertEqual("only the program" in done.stderr, extra < 200)
                rows = self.decode("op.dat")
                self.assertEqual(len(rows), 1250 + extra)
                own = [row for row in rows if row["Kern_mode"] == "0" and row["PID"] != "4194000"]
                dram = Counter((row["RmtNode"], row["IbsDcMissLat"]) for row in own if row["DataSrc"] == "DRAM")
                self.assertEqual(dram, {("same_node", "300"): 600, ("other_node", "500"): 100})
                self.assertEqual(len(self.decode("fetch.dat")), 80)

    def test_the_header_is_the_toolkits(self):
        def lines(path):
            return [line.partition(": ") for line in path.read_bytes().split(b"=\n")[0].decode().splitlines()]

        self.record("zen2 6.1 0", "-o", "op-zen2.dat", "-f", "fetch-zen2.dat", "true", "a b")
        for name in "op-zen2.dat", "fetch-zen2.dat":
            ours, theirs = lines(self.folder / name), lines(harness.data(f"ibs-toolkit/synthetic/{name}"))
            self.assertEqual([line[0] for line in ours], [line[0] for line in theirs])
            self.assertEqual(ours[:2] + ours[11:], theirs[:2] + theirs[11:])
            self.assertEqual([line[2] for line in ours[9:11]], [str(self.folder), "true a b "])

    def test_periods_reach_the_kernel(self):
        plan = self.record("zen4 6.14 0", "-o", "a", "-f", "b", "-r", "100001", "-s", "4100", "--dry-run").stdout
        self.assertRegex(plan, r"ibs_op.*\n.*period=100000\b")
        self.assertRegex(plan, r"ibs_fetch.*\n.*period=4096\b")
        self.assertFalse((self.folder / "a").exists())

    def test_a_small_buffer_counts_its_losses(self):
        done = self.record("zen4 6.14 2", "-o", "op.dat", "-b", "4", "-p", "0", "-t", "5", standin.subject())
        kept, lost, _, _ = map(int, done.stdout.split()[-1].split(","))
        self.assertGreater(lost, 0)
        self.assertEqual(len(self.decode("op.dat")), kept)
        # The kernel counts a lost note of a fork, an exit or a mapping as it does a lost sample.
        self.assertIn(kept + lost, range(1250, 1270))

    def test_the_program_runs_as_asked(self):
        (self.folder / "there").mkdir()
        done = self.record("zen4 6.14 2", "-o", "op.dat", "-w", "there", "-l", "log", "sh", "-c", "pwd; exit 3", status=3)
        self.assertEqual(done.stdout.splitlines()[0], str(self.folder / "there"))
        self.assertIn("generating link map", (self.folder / "log").read_text())
        self.assertEqual(self.decode("op.dat"), [])
        self.record("zen4 6.14 2", "-o", "op.dat", "sh", "-c", "kill $$", status=-signal.SIGTERM)

    def test_failures_lose_no_file(self):
        (self.folder / "old").write_text("kept")
        for setup, program, status in ("zen4 6.14 2", "./absent", 127), ("zen2 6.1 2", "true", 125):
            done = self.record(setup, "-o", "old", "-f", "new", program, status=status)
            self.assertEqual(len(done.stderr.splitlines()), 1)
            self.assertEqual((self.folder / "old").read_text(), "kept")
            self.assertEqual([path.name for path in self.folder.iterdir() if path.is_file()], ["old"])


if __name__ == "__main__":
    harness.main()
