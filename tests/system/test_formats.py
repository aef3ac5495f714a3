"""The IBS and SPE decoders, against real records, perf's own decoder and the vendors' rules."""

import random
import re
import subprocess

import harness
import made_up
from made_up import DRAM_LOAD, ibs_raw, spe_record

ADDRESS, READ, WRITE, LOCKED, LATENCY, HITM, FETCH, KERNEL = (1 << bit for bit in range(8))
K10, BOBCAT, BULLDOZER = (0x10, 4, 0x1F), (0x14, 1, 0xFF), (0x15, 1, 0xFF)
ZEN2, ZEN3, ZEN3_LATER = (0x17, 0x31, 0x3FF), (0x19, 1, 0x3FF), (0x19, 0x21, 0x3FF)
ZEN4, ZEN5 = (0x19, 0x11, 0xBFF), (0x1A, 2, 0x81BFF)
N1, AMPERE = 0x413FD0C1, 0xC00FAC40


def fields(data, *arguments):
    output = subprocess.run([harness.BUILD / "test" / "print_fields", *map(str, arguments)], input=data,
                            capture_output=True, check=True).stdout.decode()
    return [{name: int(value) if value.isdigit() else value for name, value in
             (pair.split("=") for pair in line.split(","))} for line in output.splitlines()]


def op(cpu, data2=0, data3=DRAM_LOAD, data=0, ip=0x401000, physical=0x5000):
    return fields(ibs_raw(cpu[2], 0x60040, ip, data, data2, data3, 0x601000, physical, 0), "op", *cpu[:2])[0]


def fetch(cpu, control, ip=0x401000):
    return fields(ibs_raw(cpu[2], 7 << 48 | control, ip, 0x5000, 0), "fetch", *cpu[:2])[0]


def printed_by_perf(text):
    """The fields in what `perf report -D` prints for one IBS sample."""
    found = {name: int(value, 16) for name, value in re.findall(r"^(Ibs\w+):\s+(\w{16})", text, re.M)}
    for line in re.findall(r"^\w*ibs_\w+:\s+\w{16}(.*)", text, re.M):
        for name, value, unit in re.findall(r"(\w+) +(\d+)([KMG](?=B))?", re.sub(r"=\S+( [a-z]\w+)*", "", line)):
            found[name] = int(value) << {"": 0, "K": 10, "M": 20, "G": 30}[unit]
    return found


class Case(harness.Case):
    def assert_holds(self, ours, **wanted):
        self.assertEqual({name: ours.get(name) for name in wanted}, wanted)


class Ibs(Case):
    def assert_agrees(self, ours, text, least):
        wanted = printed_by_perf(text)
        self.assertGreaterEqual(len(wanted), least, text)
        self.assertEqual({name: int(str(ours[name]).rstrip("?")) for name in wanted}, wanted, text)

    def test_real_zen4_record(self):
        text = harness.data("ibs-toolkit/perf-D-genoa-ibs_op-l3missonly.txt").read_text()
        record = bytes.fromhex("".join(re.findall(r"^\.  \w{4}:  (.{47})", text, re.M)))
        ours = fields(record[0x30:], "op", *ZEN4[:2])[0]
        self.assert_agrees(ours, text, 39)
        self.assert_holds(ours, ip=0xFFFFFFFF81143526, address=0xFFFF899F7C3B5784, latency=476, size=4, level="DRAM",
                          tlb="L1 hit", flags=ADDRESS | READ | LATENCY | KERNEL)

    def test_real_zen2_records(self):
        texts = harness.data("ibs-toolkit/perf-D-lkml-ibs_fetch-and-op.txt").read_text().strip().split("\n\n")
        for kind, text, least in zip(("fetch", "op"), texts, (16, 39)):
            registers = [int(word, 16) for word in re.findall(r":\s+(\w{16})", text)]
            ours = fields(ibs_raw(0x3FF, *registers), kind, *ZEN2[:2])[0]
            self.assert_agrees(ours, text, least)
        # The store left a stale "modified in another cache" behind.
        self.assert_holds(ours, level="L1", flags=ADDRESS | WRITE, DataSrc="2?")

    def test_random_registers_as_perf_decodes_them(self):
        harness.need("perf")
        bits = random.Random(1).getrandbits
        perf = made_up.Perf("x86_64", "AuthenticAMD,23,49,0", [(11, "ibs_op"), (10, "ibs_fetch")])
        perf.event("ibs_op//", 11, more=made_up.RAW)
        perf.event("ibs_fetch//", 10, more=made_up.RAW)
        ours = []
        for time in range(1, 41):
            raw = ibs_raw(0x3FF, bits(64) | 3 << 48 | 3 << 17, *(bits(64) for _ in range(3 if time % 2 else 7)))
            perf.sample(time, rest=raw, event=time % 2)
            ours += fields(raw, "fetch" if time % 2 else "op", *ZEN2[:2])
        (self.folder / "random.data").write_bytes(perf.as_file())
        dump = self.execute("perf", "script", "-D", "-F", "ip", "-i", "random.data").stdout
        texts = re.split(r"^(?=ibs_(?:op|fetch)_ctl:)", dump, flags=re.M)[1:]
        self.assertEqual(len(texts), len(ours))
        for mine, text in zip(ours, texts):
            self.assert_agrees(mine, text, 13)

    def test_levels_by_generation(self):
        for cpu, data2, level, hitm in [
                (K10, 1, "L3", 0), (K10, 2, "peer cache", HITM), (K10, 0x32, "remote cache", 0), (K10, 0, "missed L1", 0),
                (ZEN2, 1, "missed L1", 0), (ZEN2, 2, "L3", HITM), (ZEN2, 0x22, "L3", 0),
                (ZEN2, 0x43, "DRAM", 0), (ZEN3, 2, "L3", 0), (ZEN3_LATER, 0x14, "remote cache", 0),
                (ZEN4, 1, "L3", HITM), (ZEN4, 2, "peer cache", HITM), (ZEN4, 0x15, "remote cache", HITM), (ZEN4, 0x13, "remote DRAM", 0),
                (ZEN4, 6, "far memory", 0), (ZEN5, 0x40, "far memory", 0), (ZEN5, 7, "I/O", 0)]:
            with self.subTest(cpu=cpu, data2=data2):
                self.assert_holds(op(cpu, data2), level=level, flags=ADDRESS | READ | LATENCY | hitm, latency=300)

    def test_stale_registers_are_not_used(self):
        self.assert_holds(op(ZEN4, 3, DRAM_LOAD & ~1), flags=0, address=0, level="unknown")
        self.assert_holds(op(ZEN4, 3, DRAM_LOAD & ~(1 << 17)), flags=READ | LATENCY, tlb="unknown")
        self.assert_holds(op(ZEN4, 3, DRAM_LOAD & ~(1 << 7)), flags=ADDRESS | READ, level="L1")
        self.assert_holds(op(ZEN4, 3, DRAM_LOAD & ~(1 << 20)), level="L2")
        self.assert_holds(op(ZEN4, 2, DRAM_LOAD ^ 3), flags=ADDRESS | WRITE, level="missed L1")
        self.assert_holds(op(ZEN4, 3, DRAM_LOAD | 1 << 14), flags=ADDRESS | READ, level="uncached")
        self.assert_holds(op(ZEN4, 3, DRAM_LOAD | 2 | 1 << 15), flags=ADDRESS | READ | WRITE | LOCKED | LATENCY)
        self.assert_holds(op(ZEN4, data=1 << 38), ip=0)
        self.assert_holds(op(K10, data=1 << 38), ip=0x401000, size=0)

    def test_zen5_tlb_needs_the_physical_address(self):
        self.assert_holds(op(ZEN5, 3, DRAM_LOAD | 0xC), tlb="unknown")
        self.assert_holds(op(ZEN5, 3, DRAM_LOAD | 0xC, physical=0), tlb="miss")  # as the kernel hides it
        self.assert_holds(op(ZEN5, 3, DRAM_LOAD | 0x1C | 1 << 18), tlb="miss", PageSize=2 << 20, DcL1TlbHit2M="1?")
        self.assert_holds(op(ZEN4, 3, DRAM_LOAD | 4), tlb="L2 hit")

    def test_errata(self):
        self.assert_holds(op(BOBCAT, 3, DRAM_LOAD | 1 << 13), level="missed L1")  # 484
        self.assert_holds(op(BULLDOZER, 0, 1 | 1 << 16), DcMissNoMabAlloc=0)  # 717
        self.assert_holds(op(BULLDOZER, 3, DRAM_LOAD | 0xC), tlb="unknown")  # 718
        self.assert_holds(fetch(ZEN3, 0, ip=0), kept=0)  # 1197
        self.assert_holds(fetch(ZEN3, 1 << 51), IcMiss="1?", level="unknown")  # 1238
        self.assert_holds(fetch(ZEN3_LATER, 1 << 51), level="L2", flags=FETCH | LATENCY)
        self.assert_holds(op(ZEN3, 3, DRAM_LOAD | 1 << 16), level="fill buffer", L2Miss="1?")  # 1293
        self.assert_holds(op(ZEN3_LATER, 3, DRAM_LOAD | 1 << 16), level="DRAM")
        self.assert_holds(fetch(ZEN3, 3 << 52), L1TlbPgSz=16 << 10)  # 1347
        self.assert_holds(fetch(ZEN4, 3 << 52), L1TlbPgSz=2 << 20)


class Spe(Case):
    EVENTS = {"RETIRED": 1, "L1D-ACCESS": 2, "TLB-ACCESS": 4, "NOT-TAKEN": 6}

    def assert_agrees(self, data, lines):
        """`lines` are perf's words for each packet."""
        wanted = [{}]
        for name, *rest in map(str.split, lines):
            if name == "LAT":
                wanted[-1][rest[1]] = int(rest[0])
            elif name == "EV":
                wanted[-1][name] = sum(1 << self.EVENTS[event] for event in rest)
            elif name in ("LD", "B", "INSN-OTHER"):
                wanted[-1][{"LD": "MEMORY", "B": "B"}.get(name, "OTHER")] = int("COND" in rest)
            elif name != "PAD":
                wanted[-1][name] = int(rest[0], 0)
            if name == "TS" and len(wanted[-1]) > 1:
                wanted.append({})
        ours = fields(data, "spe", N1)
        self.assertEqual([{name: value % (1 << 56) for name, value in record.items() if name.isupper()}
                          for record in ours], [record for record in wanted if record])
        return ours

    def test_real_guest_records(self):
        text = harness.data("perfdata/spe-text/perf-D-spe-kvm-guest.txt").read_text()
        packets = re.findall(r"^\.  \w{8}:  ((?:\w\w )+) +(.*)", text, re.M)
        load, other = self.assert_agrees(bytes.fromhex("".join(p[0] for p in packets)), [p[1] for p in packets])
        self.assert_holds(load, ip=0xFFFF80001029D3F4, address=0xFFFF000070D840D0, latency=13, level="L1", tlb="hit",
                          flags=ADDRESS | READ | LATENCY | KERNEL)
        self.assert_holds(other, flags=KERNEL)

    def test_real_host_records(self):
        text = harness.data("perfdata/spe-text/quipper-spe-packets.tsv").read_text()
        packets = [line.split("\t") for line in text.splitlines()]
        self.assertEqual(len(self.assert_agrees(bytes.fromhex("".join(p[0] for p in packets)), [p[1] for p in packets])), 2)

    def test_real_user_record(self):
        frame, time, *lines = harness.data("perfdata/spe-text/arm-spe_parser-frame.txt").read_text().splitlines()
        data = bytes.fromhex(frame)  # it begins with the timestamp that ended the record before
        self.assert_holds(fields(data, "spe", N1)[0], TS=int(time.split()[1]), kept=0)
        (load,) = self.assert_agrees(data[9:] + b"\1", lines)
        self.assert_holds(load, ip=0xAAAAE4A9B600, address=0xAAAAE65DDA43, flags=ADDRESS | READ | LATENCY)

    def test_sources_depend_on_the_core(self):
        for midr, source, events, level in [
                (N1, 0x8, 0x1E, "L2"), (N1, 0xB, 0x1E, "L3"), (N1, 0x9, 0x1E, "peer cache"), (N1, 0xE, 0x1E, "DRAM"),
                (N1, None, 0x1E, "missed L1"), (AMPERE, 0x8, 0x16, "L1"), (AMPERE, 0x7, 0x1E, "DRAM"),
                (0, 0xE, 0x31E, "missed L3"), (0, 0, 0x11E, "L3")]:
            with self.subTest(midr=midr, source=source):
                self.assert_holds(fields(spe_record(4, 8, events=events, source=source), "spe", midr)[0], level=level)
        store = fields(spe_record(4, 8, operation=1, events=0x3E, source=0), "spe", N1)[0]
        self.assert_holds(store, level="missed L1", tlb="miss", flags=ADDRESS | WRITE | LATENCY)

    def test_extended_headers_alignment_and_noise(self):
        data = (b"\x22\x00" + b"\xff" * 6 + b"\x20\x99\x07\x00" + b"\x21\x98\x09\x00" + spe_record(4, 8) +
                b"\xff" + spe_record(12, 16) + spe_record(20, 24))
        first, last = fields(data, "spe", N1)
        self.assert_holds(first, ISSUE=7, TOT=12, ip=4)
        self.assert_holds(last, ip=20, ISSUE=None)


if __name__ == "__main__":
    harness.main()
