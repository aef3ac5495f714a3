"""corpus.py NAME FOLDER: puts a fuzz target's seeds in FOLDER: the files of corpus/NAME/, and those made here."""

import shutil
import struct
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "system"))
import made_up  # noqa: E402
import weighted_runs  # noqa: E402


def perf_data():
    for perf in made_up.pebs_run(), made_up.ibs_run(), made_up.spe_run(), made_up.timer_run():
        yield from (perf.as_file(), perf.as_pipe())
    yield made_up.pebs_run().compressed(81).as_file()
    yield made_up.timer_run().compressed(83).as_pipe()


def recording():
    for sees_kernel in False, True:
        run = weighted_runs.refaulting(weighted_runs.Run(sees_kernel), kernel_samples=sees_kernel)
        run.take(20, run.named("table"), stack=run.stack("main", "inner", cut=1)).take(20, activity=weighted_runs.SPINNING)
        yield b"".join(run.entries)


def ibs_dump():
    ops = [dict(data3=made_up.DRAM_LOAD, data2=source, address=0x601000, tsc=9 - source) for source in range(8)]
    for family, model in (0x10, 4), (0x14, 0), (0x15, 1), (0x19, 1), (0x1A, 2):
        yield made_up.op_dump(ops, family, model)
    yield made_up.op_dump(ops, size=120)
    yield made_up.fetch_dump([dict(ip=0x401000), dict(ip=0)], 0x19, 1)


def spe():
    yield made_up.spe_record(0x401000, 0x601000, source=0xE, time=5, tid=7)
    yield b"\x22\x00" + bytes(6) + b"\x20\x98\x07\x00" + made_up.spe_record(0x401000, 0x601000, operation=0x07)


def decoder():
    """A byte for the architecture and 16 for the registers, then loops with branches, calls, strings and atomics."""
    x86 = ["554889e5 488b4708 488b0cc6 48034810 4885c0 75f3 f0480fc107 e8e0ffffff 5d c3",
           "488b0500100000 64488b142528000000 83fe05 7708 ff24f5002000 00 f348a5 f3aa c5fe6f0c07 c4e27d900c88 e900010000",
           "4883ec18 48897c2408 488b442408 488b00 48034708 48034710 48034718 4883c720 4839f7 72e3 4883c418 ffe0"]
    arm64 = ["a9bf7bfd 910003fd f9400400 f8617822 b5ffffc0 f8200041 97fffffa a8c17bfd d65f03c0",
             "d53bd041 90000002 f9400842 f8408423 eb03005f 54ffffc1 4cdf7000 c85ffc01 c802fc01 35ffffc2 d61f0040"]
    for code in x86:
        yield bytes(range(17)) + bytes.fromhex(code)
    for code in arm64:
        yield bytes(range(1, 18)) + b"".join(bytes.fromhex(word)[::-1] for word in code.split())


def channel():
    """Reports as fuzz_channel.c reads them: a kind, address, size, pid, id, and the length of what follows."""
    def report(kind, address=0, size=0, number=0, detail=b""):
        return struct.pack("<BQQIIH", kind, address, size, 0x3FFFF0, number, len(detail)) + detail

    thread, code, block = 0x3FFFF0, 0x401000, 0x601000
    mapping = struct.pack("<3Q3B20x", 0, 0, 0, 1, 0, 0) + b"//anon\0"
    sample = struct.pack("<35Q3I", *[block] * 35, 0xFFFF, 64, 1)
    for by_signal in b"\0", b"\1":
        yield by_signal + b"".join([
            report(19, number=thread, detail=b"name\0"), report(22, code, 4096, detail=mapping), report(3, number=1),
            report(4, number=1), report(5, code, 0, 1), report(5, code + 5, 1, 2), report(6, block, 64, 2 | 3 << 18),
            report(8, block + 4096, 4096, 1), report(10, 0x7000, 4096, thread), report(11, 0x8000, 0, thread),
            report(12, code, 16), report(13, code, block, thread), report(14), report(16, block, 8, detail=b"pool\0"),
            report(17, 1), report(18, 1, thread << 32 | thread, thread + 1), report(23, code, 1000, thread, sample),
            report(15), report(7, block), report(9, block + 4096, 4096), report(21, number=thread),
            report(20, number=thread + 1), report(0, 24, 1 << 40)])


def gather(name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    if (HERE / "corpus" / name).is_dir():
        shutil.copytree(HERE / "corpus" / name, folder, dirs_exist_ok=True)
    for maker in channel, perf_data, recording, ibs_dump, spe, decoder:
        for number, seed in enumerate(maker() if maker.__name__ == name else ()):
            (folder / f"made-{number}").write_bytes(seed)


if __name__ == "__main__":
    gather(sys.argv[1], Path(sys.argv[2]))
