"""Writes perf.data files, IBS dumps and SPE records byte by byte, for hardware and damage that cannot be had here."""

from struct import pack

IP, TID, TIME, ADDR, CPU, RAW, REGS_USER, STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 3, 7, 10, 12, 13, 14, 15, 16))
USER = 2
SAMPLE_ID_ALL, PRECISE_2, CONTEXT_SWITCH = 1 << 18, 2 << 15, 1 << 26
DRAM_LOAD = 1 | 1 << 7 | 1 << 17 | 1 << 20 | 4 << 22 | 300 << 32  # IbsOpData3: 8 bytes, missed L2, 300 cycles


def words(*values):
    return pack(f"<{len(values)}Q", *values)


def padded(text, multiple=8):
    return text.encode() + bytes(multiple - len(text.encode()) % multiple)


def string(text):
    return pack("<I", len(padded(text, 64))) + padded(text, 64)


def record(kind, body=b"", misc=0):
    return pack("<IHH", kind, misc, 8 + len(body)) + body


class Perf:
    """Every event samples IDENTIFIER, IP, TID, TIME and CPU, then its `more`. Event i has the id i + 1."""

    def __init__(self, architecture, cpu_id, pmus=()):
        self.attrs, self.names, self.records = [], [], []
        self.features = {3: string("host"), 6: string(architecture), 9: string(cpu_id),
                         11: pack("<I", 3) + string("perf") + string("--") + string("demo"),
                         14: pack("<I", 2) + b"".join(pack("<IQQ", n, 0, 0) + string(str(n)) for n in (0, 1)),
                         16: pack("<I", len(pmus)) + b"".join(pack("<I", kind) + string(name) for kind, name in pmus),
                         20: pack("<6I", 1, 1, 1, 64, 64, 8) + string("Data") + string("32K") + string("0")}

    def event(self, name, kind, config=0, more=0, flags=0, registers=0):
        attr = pack("<II5Q", kind, 128, config, 1024, IDENTIFIER | IP | TID | TIME | CPU | more, 0, SAMPLE_ID_ALL | flags)
        self.attrs.append((attr.ljust(80, b"\0") + words(registers, 16 if more & STACK_USER else 0)).ljust(128, b"\0"))
        self.names.append(name)
        self.features[12] = pack("<II", len(self.attrs), 128) + b"".join(
            attr + pack("<I", 1) + string(name) + words(i + 1)
            for i, (attr, name) in enumerate(zip(self.attrs, self.names)))

    def add(self, kind, body=b"", misc=0):
        self.records.append(record(kind, body, misc))

    def happening(self, kind, body, time, misc=USER, pid=100, tid=100, cpu=0, event=0):
        self.add(kind, body + pack("<IIQQQ", pid, tid, time, cpu, event + 1), misc)

    def start(self, time=1):
        """Process 100 runs /made/up, and gains the thread 101."""
        self.happening(3, pack("<II", 100, 100) + padded("demo"), time, 1 << 13)
        self.mapping(0x400000, 0x10000, "/made/up", time + 1)
        self.happening(7, pack("<4IQ", 100, 100, 101, 100, time + 2), time + 2)

    def mapping(self, start, size, path, time, offset=0, data=False):
        self.happening(10, pack("<II6QII", 100, 100, start, size, offset, 0, 0, 0, 3 if data else 5, 2) + padded(path),
                       time, USER | data << 13)

    def build_id(self, path, identity):
        self.features[2] = record(67, pack("<i", -1) + identity.ljust(24, b"\0") + padded(path, 64), USER)

    def sample(self, time, ip=0x401000, address=None, rest=b"", tid=100, cpu=0, event=0, misc=USER | 1 << 14):
        self.add(9, pack("<QQIIQ", event + 1, ip, 100, tid, time) + (b"" if address is None else words(address)) +
                 words(cpu) + rest, misc)

    def trace(self, data, offset, cpu):
        self.records.append(record(71, pack("<3Q4i", len(data), offset, 0, cpu, -1, cpu, 0)) + data)

    def compressed(self, kind):
        """One unfinished zstd frame of stored blocks, cut without regard to the records inside."""
        plain = b"".join(self.records)
        stream = b"\x28\xb5\x2f\xfd\x00\x50" + b"".join(
            (len(plain[at:at + 100]) << 3).to_bytes(3, "little") + plain[at:at + 100] for at in range(0, len(plain), 100))
        pieces = [stream[at:at + 77] for at in range(0, len(stream), 77)]
        self.records = [record(81, piece) if kind == 81 else record(83, words(len(piece)) + piece.ljust(80, b"\0"))
                        for piece in pieces]
        return self

    def as_pipe(self):
        attrs = [record(64, attr + words(i + 1)) for i, attr in enumerate(self.attrs)]
        features = [body if bit == 2 else record(80, words(bit) + body) for bit, body in sorted(self.features.items())]
        return b"PERFILE2" + words(16) + b"".join(attrs + features + self.records)

    def as_file(self):
        count, data = len(self.attrs), b"".join(self.records)
        data_start = 104 + count * (8 + 144)
        head = b"PERFILE2" + words(104, 144, 104 + 8 * count, 144 * count, data_start, len(data), 0, 0,
                                   sum(1 << bit for bit in self.features), 0, 0, 0)
        head += words(*range(1, count + 1)) + b"".join(attr + words(104 + 8 * i, 8) for i, attr in enumerate(self.attrs))
        table = bodies = b""
        for _, body in sorted(self.features.items()):
            table += words(data_start + len(data) + 16 * len(self.features) + len(bodies), len(body))
            bodies += body
        return head + data + table + bodies


def pebs_run():
    """Two CPUs' rings, written in turn. Sample n reads 0x600000 + 64 n at time 10 n, from L2 in n cycles."""
    perf = Perf("x86_64", "GenuineIntel,6,85,4", [(4, "cpu")])
    perf.event("cpu/mem-loads/pp", 4, 0x1CD, ADDR | WEIGHT | DATA_SRC, PRECISE_2)
    perf.event("dummy", 1, 9)
    perf.start()
    perf.build_id("/made/up", b"\1" * 16)
    for turn in (1, 3, 7), (2, 4), (), (9,), (5, 6, 8), ():
        for n in turn:
            perf.sample(10 * n, address=0x600000 + 64 * n, rest=words(n, 2 | 0x22 << 5), cpu=1 - turn[0] % 2)
        if not turn:
            perf.add(68)
    return perf


def ibs_raw(capabilities, *registers):
    return pack("<II", 4 + 8 * len(registers), capabilities) + words(*registers)


def ibs_run():
    """On Zen 4: an op without an access, a remote DRAM load, a load of a modified line, and a fetch that missed L3."""
    perf = Perf("x86_64", "AuthenticAMD,25,17,1", [(11, "ibs_op"), (10, "ibs_fetch")])
    perf.event("ibs_op//", 11, more=RAW)
    perf.event("ibs_fetch//", 10, more=RAW)
    perf.start()
    for time, data2, data3 in (10, 0, 0), (20, 0x13, DRAM_LOAD), (30, 0x02, DRAM_LOAD):
        perf.sample(time, 0x409999, rest=ibs_raw(0xBFF, 0x60040, 0x401000 + time, 0, data2, data3, 0x600000 + time, 0, 0))
    perf.sample(40, rest=ibs_raw(0xBFF, 1 << 61 | 1 << 58 | 0x1F << 48 | 250 << 32, 0x402000, 0x2000, 0), event=1)
    return perf


def spe_record(ip, address, operation=0, events=0x16, latency=12, source=None, time=None, tid=None):
    return (b"\xb0" + words(ip | 1 << 63) + (b"" if tid is None else b"\x64" + pack("<I", tid)) +
            bytes([0x49, operation]) + pack("<BHBH", 0x52, events, 0x98, latency) + b"\xb2" + words(address) +
            (b"" if source is None else bytes([0x43, source])) + (b"\x01" if time is None else b"\x71" + words(time)))


def spe_run():
    """On Neoverse N1, where time is 1000 + 2 ticks. CPU 1 runs thread 100, and from time 1500 thread 101."""
    perf = Perf("aarch64", "0x00000000410fd0c0", [(8, "arm_spe_0")])
    perf.event("arm_spe_0//", 8, 1)
    perf.event("dummy:u", 1, 9, flags=CONTEXT_SWITCH)
    perf.add(79, words(1, 4, 1000, 0, 0, 1))
    perf.add(70, words(4, 8, 0))
    perf.start()
    trace = (spe_record(0x401000, 0x600000, source=0xE, latency=300, time=100) +
             spe_record(0x401004, 0x600040, events=0x14, time=200) +  # never retired
             spe_record(0x401008, 0x5A00000000600080, source=0x8, time=300) +
             spe_record(0x40100C, 0x6000C0, operation=1, events=0x3E, time=400, tid=100)).ljust(160, b"\0")
    perf.trace(trace[:48], 0, 1)
    perf.trace(trace[48:], 48, 1)
    perf.happening(14, b"", 1100, 0, cpu=1, event=1)
    perf.happening(14, b"", 1500, 0, tid=101, cpu=1, event=1)
    perf.add(68)
    return perf


def timer_run():
    perf = Perf("x86_64", "GenuineIntel,6,85,4")
    perf.event("cpu-clock", 1, more=REGS_USER | STACK_USER, registers=0x181)
    perf.start()
    perf.sample(10, rest=words(2, 5, 0x7FF000, 0x401000, 16, 1, 2, 16))
    perf.happening(2, words(1, 3), 20)
    return perf


def dump_header(kind, family, model, flags, command, directory):
    lines = [f"IBS {kind} Sample File", f"AMD Processor Family: {family:#x}", f"AMD Processor Model: {model:#x}",
             "Timestamp: Thu Jan  1 00:00:00 2026", f"Working directory: {directory}", f"Command line: {command} ",
             f"IBS {kind} Structure Version: 1", *(f"{flag}: 1" for flag in flags), "", "=" * 45, ""]
    return "\n".join(lines).encode()


def op_dump(ops, family=0x17, model=0x31, size=104, command="./demo", directory="/made/up"):
    def op(ip=0x401000, data=0, data2=0, data3=0, address=0, tsc=1, pid=100):
        return (words(0xE4000, ip, data, data2, data3, 0, address, 0, 0, tsc, 0) +
                pack("<4i", pid, pid, 0, ip >> 63)).ljust(size, b"\1")

    flags = ["BrnTrgt", "OpCntExt", "RipInvalidChk", "IBSOpData2_4_5", "IbsData3_20_31_48_63"]
    return dump_header("Op", family, model, flags, command, directory) + b"".join(op(**fields) for fields in ops)


def fetch_dump(fetches, family=0x17, model=0x31):
    def fetch(ip, control=0):
        return words(0x17 << 48 | 0x1000 | control, 0, ip, 0x1000, 1, 0) + pack("<4i", 100, 100, 0, 0)

    return dump_header("Fetch", family, model, ["IbsFetchCtlExtd"], "./demo", "/made/up") + b"".join(
        fetch(**fields) for fields in fetches)
