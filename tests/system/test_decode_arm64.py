"""The A64 decoder against objdump, over the C library and over random words, and on assembled snippets."""

import random
import re
import struct
from pathlib import Path

import decoding
import harness
from decoding import POINTER as P, START

LIBC = Path("/usr/aarch64-linux-gnu/lib/libc.so.6")
NAMES = [f"x{number}" for number in range(31)] + ["sp"]
VALUES = {name: P + random.Random(name).getrandbits(40) for name in NAMES}
BYTES = dict(b=1, h=2, s=4, w=4, d=8, x=8, q=16)
ATOMIC = r"(ld|st)(add|clr|eor|set|[su]max|[su]min)|swp|cas"
# Memory tags, authenticated loads, 64-byte device transfers, the copy and set instructions, and SME.
NOT_DECODED = r"(stz?2?g|ldg|stgp|ldra[ab]|(ld|st)64b|cpy[fpme]|set[gpme])|.*\bza"


def register(name):
    if name[1:] == "zr":
        return 0
    return VALUES["sp"] if name == "sp" else VALUES[f"x{name[1:]}"] % 2 ** (8 * BYTES[name[0]])


def address_in(brackets):
    base, *rest = brackets.split(", ")
    if not rest or rest[0].startswith("#"):
        return register(base) + (int(rest[0][1:], 0) if rest else 0)
    extension, _, shift = (rest[1] if rest[1:] else "").partition(" #")
    index = register(rest[0])
    if extension == "sxtw" and index >= 2**31:
        index -= 2**32
    return register(base) + (index << int(shift or 0))


def size_of(mnemonic, data):
    if vectors := re.match(r"\{v(\d+)\.(\d*)(\w)(?:-v(\d+))?", data):
        count = (int(vectors[4]) - int(vectors[1])) % 32 + 1 if vectors[4] else data.count("v")
        return count * BYTES[vectors[3]] * (1 if mnemonic.endswith("r") else int(vectors[2] or 1))
    last = data.split(", ")[-1]
    size = 4 if mnemonic.endswith("sw") else BYTES[mnemonic[-1] if mnemonic[-1] in "bh" else last[0]]
    return size * (2 if re.fullmatch(r"(ld|st)(n|[al]?x)?p(sw)?|casp\w*", mnemonic) else 1)


def expected_access(mnemonic, operands):
    """What objdump's text says that an instruction does, given VALUES."""
    if (mnemonic, operands[:3]) == ("dc", "zva"):
        return dict(outcome="exact", address=register(operands[5:]), mode="w")
    if not re.match(rf"ld|st|prf|{ATOMIC}", mnemonic):
        return dict(outcome="none")
    mode = "rwl" if re.match(ATOMIC, mnemonic) else {"ld": "r", "st": "w", "pr": ""}[mnemonic[:2]]
    mode += "l" if re.match(r"(ld|st)[al]?x[rp]", mnemonic) else ""
    data, brackets = re.match(r"(.*), (\[.*?\]|0x\w+)", operands).groups()
    if re.match(r"\{?z|p\d", data) or re.search(r", p\d", data):
        base = brackets[1:-1].split(", ")[0]
        if base[0] == "z":
            return dict(outcome="overwritten", mode=mode)
        if re.fullmatch(r"(ld|ldff|ldnf|st)1s?[bhwd]", mnemonic) and not re.search(r"z\d|vl", brackets):
            return dict(outcome="exact", address=address_in(brackets[1:-1]) % 2**64, mode=mode)
        return dict(outcome="base", address=register(base), mode=mode)
    address = address_in(brackets[1:-1]) if brackets[0] == "[" else int(brackets, 16)
    return dict(outcome="exact", address=address % 2**64, mode=mode, size=size_of(mnemonic, data) if mode else 1)


class Arm64(decoding.Case):
    architecture, tools, registers = "arm64", "aarch64-linux-gnu-", NAMES
    assembler_flags = ["-march=armv8.5-a+sve"]

    def disassemble(self, words):
        harness.need(f"{self.tools}objdump")
        code = struct.pack(f"<{len(words)}I", *words)
        (self.folder / "words").write_bytes(code)
        listing = self.execute(f"{self.tools}objdump", "-Dz", "-bbinary", "-maarch64", f"--adjust-vma={START}", "words")
        lines = re.findall(r"^ *(\w+):\t\w+ \t(\S+)\t?(.*)", listing.stdout, re.M)
        return code, [(int(ip, 16), mnemonic, operands) for ip, mnemonic, operands in lines
                      if mnemonic not in (".inst", "udf")]

    def compare_with_objdump(self, words):
        code, lines = self.disassemble(words)
        state = self.question("at", 0, **VALUES).split(" ", 2)[2]
        answers = self.query(code, [f"at {ip} {state}" for ip, _, _ in lines])
        wrong = []
        for (_, mnemonic, operands), answer in zip(lines, answers):
            if answer["outcome"] == "doubt" and re.match(NOT_DECODED + r"|[a-z]+mop[as]|add[hv]a", f"{mnemonic} {operands}"):
                continue
            expected = expected_access(mnemonic, operands)
            if any(answer[key] != value for key, value in expected.items()):
                wrong.append((mnemonic, operands, expected, answer))
        self.assertFalse(wrong[:5], f"{len(wrong)} of {len(lines)}")
        return sum(answer["outcome"] == "exact" for answer in answers)

    def library_words(self):
        harness.need(f"{self.tools}objcopy")
        if not LIBC.exists():
            self.skipTest(f"{LIBC} is not installed")
        self.execute(f"{self.tools}objcopy", "-Obinary", "-j.text", LIBC, "text")
        return sorted({word for word, in struct.iter_unpack("<I", (self.folder / "text").read_bytes())})

    def test_every_distinct_instruction_of_the_c_library(self):
        self.assertGreater(self.compare_with_objdump(self.library_words()), 10000)

    def test_random_loads_and_stores(self):
        seeded = random.Random(1)
        words = [seeded.getrandbits(32) & ~mask | pattern for _ in range(4000) for mask, pattern in
                 [(0x0A000000, 0x08000000), (0x9E000000, 0x84000000), (0xBE000000, 0x0C000000), (0x3F000C00, 0x38000000),
                  (0x3F007C00, 0x08007C00)]]
        self.assertGreater(self.compare_with_objdump(words), 5000)

    def test_no_overwritten_register_is_missed(self):
        """After `mov xN, xM; INSTRUCTION; ldr xN, [xN]`, xM must not be taken as it is if objdump shows it written."""
        seeded = random.Random(2)
        words = [seeded.getrandbits(32) & ~31 | 5 for _ in range(12000)]
        words += [word & ~31 | 5 for word in seeded.sample(self.library_words(), 3000)]
        writers = [(words[(ip - START) // 4], mnemonic, operands) for ip, mnemonic, operands in self.disassemble(words)[1]
                   if re.match(r"[wx]5,", operands) and not re.search(r"[wx](5|28)\b", operands[2:])
                   and not re.match(rf"st|cb|tb|cc?m[pn]|tst|rmif|{ATOMIC}|ctermeq|ctermne", mnemonic)]
        copy, load, ret = 0xAA0503FC, 0xF940039C, 0xD65F03C0
        code = b"".join(struct.pack("<4I", copy, word, load, ret) for word, _, _ in writers)
        answers = self.query(code, [self.question("before", START + 16 * i + 12, x5=P) for i in range(len(writers))])
        self.assertGreater(len(writers), 2000)
        self.assertFalse([writer for writer, answer in zip(writers, answers) if answer["outcome"] != "overwritten"][:5])

    def test_arbitrary_bytes(self):
        self.check_arbitrary_bytes(random.Random(1).randbytes(4003))

    def test_writeback_is_undone(self):
        self.check("ldr x0,[x1],#24; ip:", dict(x1=P), "exact", P - 24, size=8, mode="r", displacement=0)
        self.check("stp x29,x30,[sp,#-32]!; ip:", dict(sp=P), "exact", P, size=16, mode="w")
        self.check("ld2 {v0.4s,v1.4s},[x1],#32; ip:", dict(x1=P), "exact", P - 32, size=32)
        self.check("st1 {v0.b}[3],[x1],x2; ip:", dict(x1=P, x2=100), "exact", P - 100, size=1)

    def test_overwritten_registers(self):
        for setup, address in [
                ("mov x0,x1", P), ("sub x0,x1,#5,lsl #12", P - 0x5000), ("add x0,x1,w2,sxtw #3", P - 24),
                ("add x0,x1,x3,lsl #4", P + 0x12340), ("add x0,x1,x3,lsr #4", P + 0x123), ("sub x0,x1,w2,uxtb", P - 0xFD),
                ("mov w0,#24; smaddl x0,w2,w0,x1", P - 72), ("mov x0,#-2; madd x0,x3,x0,x1", P - 0x2468),
                ("and x0,x3,#0x0f0f0f0f0f0f0f0f; add x0,x0,x1", P + 0x204), ("eor w0,w3,#0xf000000f; add x0,x0,x1", P + 0xF000123B),
                ("ubfx x0,x3,#4,#8; add x0,x1,x0", P + 0x23), ("sbfiz x0,x2,#2,#32; add x0,x1,x0", P - 12),
                ("asr w0,w2,#1; add x0,x1,x0", P + 0xFFFFFFFE), ("ldr x0,[sp,#8]", P + 64), ("adrp x0,start; add x0,x0,#9", P + START + 9)]:
            self.check(f"{setup}; ldr x0,[x0]; ip:", dict(x1=P, x2=0xFFFFFFFD, x3=0x1234, sp=0x8000, stack=0x8000,
                                                         words=[0, P + 64], bias=P), "exact", address)
        self.check("ldr x0,[x0,#8]; ip:", dict(x0=P), "overwritten", displacement=8)
        self.check("ldp x1,x0,[x0]; ip:", dict(x0=P), "overwritten", size=16)
        self.check("ldr w0,[x1,w0,uxtw #2]; ip:", dict(x1=P), "base", P)

    def test_thread_local(self):
        source = "mrs x0,tpidr_el0; add x0,x0,#16; ldr w0,[x0,#4]; ip:"
        self.check(source, dict(thread=P), "exact", P + 20, thread_relative=0)
        self.check(source, {}, "exact", 20, thread_relative=1)

    def test_branch_targets(self):
        for branch, taken, not_taken in [("cbz w2", dict(x2=1 << 32), dict(x2=1)), ("cbnz x2", dict(x2=1 << 32), dict(x2=0)),
                                         ("tbnz x2,#35", dict(x2=1 << 35), dict(x2=8))]:
            self.check(f"{branch},ip; ldr x0,[x1]; ip:", dict(x1=P, **not_taken), "exact", P)
            self.check(f"{branch},ip; ldr x0,[x1]; ip:", dict(x1=P, **taken), "doubt")
        self.check("b.le ip; ldr x0,[x1]; ip:", dict(x1=P, flags=0x9 << 28), "exact", P)
        self.check("b.le ip; ldr x0,[x1]; ip:", dict(x1=P, flags=0x8 << 28), "doubt")
        self.check("b.le ip; ldr x0,[x1]; ip:", dict(x1=P), "doubt")
        self.check("blr x3; ip:", dict(sp=P), "none")

    def test_calls_and_stubs(self):
        self.assertEqual(self.ask("call", "nop; bl start - 64; ip:"), [[START + 4, START - 64, 0]])
        self.assertEqual(self.ask("call", "blr x1; ip:"), [])
        stub = ".inst 0xb0000010; ldr x17,[x16,#24]; add x16,x16,#24; {} br x17"  # adrp x16 to the next page
        self.assertEqual(self.ask("exits", stub.format("")), [[START + 12, START + 0x1018, 1]])
        self.assertEqual(self.ask("exits", stub.format("autia1716;")), [[START + 16, START + 0x1018, 1]])
        self.assertEqual(self.ask("exits", "cbz x0,1f; b start + 256; 1: br x17"), [[START + 4, START + 256, 0]])

    def test_unrolling_and_text(self):
        self.check("1: ldp q0,q1,[x1,#-32]; ip: ldp q2,q3,[x1],#64; subs x2,x2,#8; b.ne 1b", dict(x1=P), "exact", P,
                   verb="at", unroll=[2, 32])
        self.check("ip: ldr x0,[x1,#8]", {}, "overwritten", verb="bare", text=".inst 0xf9400420 // load [x1+8]")


if __name__ == "__main__":
    harness.main()
