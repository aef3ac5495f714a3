"""x86-64 addresses from registers, one class of instruction at a time, with answers worked out by hand."""

import json
import platform
import random
import unittest

import decoding
import harness
from decoding import POINTER as P, START

CARRY, PARITY, ZERO, SIGN, DOWN, RESUME = 1, 4, 0x40, 0x80, 0x400, 0x10000


class X86(decoding.Case):
    architecture, tools = "x86-64", "x86_64-linux-gnu-"
    registers = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15".split()

    def test_addressing_modes(self):
        self.check("mov -8(%rbx,%r9,4),%eax; ip:", dict(rbx=P, r9=3), "exact", P + 4, size=4, mode="r",
                   displacement=-8, instruction=START)
        self.check("mov %al,0x100(%rip); ip:", dict(bias=P), "exact", P + START + 6 + 0x100, size=1, mode="w")
        self.check("movabs 0x123456789a,%al; ip:", dict(bias=P), "exact", 0x123456789A)
        self.check("mov 8(%ebx,%ecx),%rax; ip:", dict(rbx=P + 0xFFFFFFFF, rcx=2), "exact", 9)
        self.check("xlat; ip:", dict(rbx=P, rax=1), "base", P)
        self.check("ip: xlat", dict(rbx=P, rax=0x1FF), "exact", P + 255, verb="at")
        self.check("mov (%rbx),%eax; ip:", {}, "overwritten")

    def test_thread_local(self):
        self.check("incl %fs:-16; ip:", dict(thread=P), "exact", P - 16, mode="rw", thread_relative=0)
        self.check("mov %fs:(%rbx),%eax; ip:", dict(rbx=-16), "exact", -16, thread_relative=1)
        self.check("mov %fs:0,%rax; mov -8(%rax),%rax; ip:", dict(rax=1), "exact", -8, thread_relative=1)
        self.check("mov %fs:0,%rbx; mov %fs:-8,%rax; ip:", dict(rbx=P, thread=P), "exact", P - 8)
        self.check("mov %gs:(%rbx),%eax; ip:", dict(rbx=P), "overwritten")

    def test_stack(self):
        self.check("push %rbx; ip:", dict(rsp=P), "exact", P, size=8, mode="w")
        self.check("ip: push %rbx", dict(rsp=P), "exact", P - 8, verb="at")
        self.check("pop %rbx; ip:", dict(rsp=P), "exact", P - 8, mode="r")
        self.check("pop %rsp; ip:", dict(rsp=P), "overwritten")
        self.check("push 16(%rsp); ip:", dict(rsp=P), "exact", P + 24, mode="r")
        self.check("pop 16(%rsp); ip:", dict(rsp=P), "exact", P + 16, mode="w")
        self.check("leave; ip:", dict(rsp=P, rbp=1), "exact", P - 8)
        self.check("call *(%rax); ip:", dict(rsp=P, rax=1), "exact", P - 8, mode="r", instruction=START)
        self.check("ip: call *8(%rax)", dict(rsp=1, rax=P), "exact", P + 8, verb="at", mode="r")
        self.check("ip: ret", dict(rsp=P), "exact", P, verb="at")

    def test_strings(self):
        state = dict(rsi=P + 64, rdi=P + 4096, rcx=0, flags=0)
        self.check("rep movsq; ip:", state, "exact", P + 56, destination=P + 4088, size=8, mode="r")
        self.check("movsb; ip:", {**state, "flags": DOWN}, "exact", P + 65, destination=P + 4097)
        self.check("rep stosl; ip:", state, "exact", P + 4092, mode="w", destination=0)
        self.check("repne scasb; ip:", state, "exact", P + 4095, mode="r")
        self.check("repe cmpsb; ip:", state, "exact", P + 63, destination=0)
        self.check("mov (%rbx),%rcx; ip: rep movsb", {**state, "rcx": 9, "rbx": 8, "flags": RESUME}, "exact", P + 64,
                   destination=P + 4096, instruction=START + 3)
        self.check("mov (%rbx),%rcx; ip: rep movsb", {**state, "rbx": 8}, "exact", 8)

    def test_sizes_and_directions(self):
        for source, size, mode in [
                ("vmovdqu %ymm0,(%rbx)", 32, "w"), ("vaddps (%rbx),%zmm1,%zmm0", 64, "r"), ("fldt (%rbx)", 10, "r"),
                ("vaddps (%rbx){1to16},%zmm1,%zmm0", 4, "r"), ("fstps (%rbx)", 4, "w"), ("movntdq %xmm0,(%rbx)", 16, "w"),
                ("lock addl $1,(%rbx)", 4, "rwl"), ("xchg %rax,(%rbx)", 8, "rwl"), ("lock cmpxchg16b (%rbp)", 16, "rwl"),
                ("lock cmpxchg %ecx,(%rbx)", 4, "rwl"), ("cmpw $1,(%rbx)", 2, "r"), ("divq (%rbx)", 8, "r"),
                ("prefetcht0 (%rbx)", 1, ""), ("prefetchw (%rbx)", 1, ""), ("btl $3,(%rbx)", 4, "r")]:
            self.check(f"{source}; ip:", dict(rbx=P, rbp=P), "exact", P, size=size, mode=mode)
        self.check("ip: lock incw 2(%rbx)", {}, "overwritten", verb="bare", size=2, mode="rwl", displacement=2)

    def test_no_access(self):
        for source in ["lea 8(%rbx),%rax", "nopw 0(%rbx,%rbx)", "xchg %rax,%rbx", "syscall", "endbr64", "mfence"]:
            self.check(f"{source}; ip:", dict(rbx=P), "none", instruction=START)

    def test_overwritten_registers_are_recovered(self):
        self.check("mov %rbx,%rax; mov 8(%rax),%rax; ip:", dict(rax=1, rbx=P), "exact", P + 8)
        self.check("mov %rax,%rbx; add $24,%rbx; mov (%rax),%rax; ip:", dict(rbx=P), "exact", P - 24)
        self.check("movslq %edx,%rax; shl $4,%rax; add %rdi,%rax; mov 4(%rax),%eax; ip:",
                   dict(rdx=0xFFFFFFFF, rdi=P), "exact", P - 12)
        self.check("mov %ecx,%eax; inc %ecx; movzbl (%rdi,%rax),%eax; ip:", dict(rcx=0, rdi=P), "exact", P + 2**32 - 1)
        self.check("mov %rsi,%rax; shr $9,%rax; and %r8,%rax; mov (%rdi,%rax,8),%rax; ip:",
                   dict(rsi=0xF000, r8=0x3F, rdi=P), "exact", P + 0x38 * 8)
        self.check("mov %rbx,%rax; jz 1f; mov (%rax),%rax; ip: nop; 1:", dict(rbx=P), "exact", P)

    def test_stack_slots(self):
        source = "mov -8(%rbp),%rax; {} add %rdx,%rax; mov (%rax),%rax; ip:"
        state = dict(rbp=0x8010, rsp=0x8000, rdx=40, rcx=0, stack=0x8000, words=[0, P])
        self.check(source.format(""), state, "exact", P + 40)
        self.check(source.format("mov %ecx,-12(%rbp);"), state, "exact", P + 40)
        self.check(source.format("mov %ecx,-4(%rbp);"), state, "overwritten")
        self.check(source.format("mov %ecx,(%rsi);"), state, "overwritten")
        self.check(source.format(""), {**state, "stack": 0x8010}, "overwritten")
        self.check("mov %rax,8(%rsp); mov (%rax),%rax; ip:", state, "exact", P)

    def test_lost_addresses(self):
        self.check("mov 8(%rax),%rax; ip:", dict(rax=P), "overwritten", size=8, displacement=8, instruction=START)
        self.check("mov %rbx,%rax; 1: mov (%rax),%rax; ip: jmp 1b", dict(rax=P, rbx=P), "overwritten")
        self.check("mov %rbx,%rax; call *%rcx; mov (%rax),%rax; ip:", dict(rax=P, rbx=P), "overwritten")
        self.check("mov %rbx,%rax; mov %cl,%al; mov (%rax),%rax; ip:", dict(rbx=P, rcx=0), "overwritten")
        self.check("mov (%rax,%rbx,8),%rax; ip:", dict(rax=P, rbx=P), "overwritten")

    def test_base_only(self):
        self.check("mov 4(%rbx,%rax,8),%rax; ip:", dict(rbx=P), "base", P, displacement=4)
        self.check("mov (%rax,%rbx),%rax; ip:", dict(rbx=P), "base", P)
        self.check("mov (%rbx,%rax),%rax; ip:", dict(rbx=0x4000000), "overwritten")
        self.check("movzbl (%rsi),%eax; mov (%rbx,%rax),%al; ip:", dict(rbx=0x4000000), "base", 0x4000000)
        self.check("shl $4,%rax; add %rbx,%rax; mov 8(%rax),%rax; ip:", dict(rbx=P), "base", P)
        self.check("mov 0x404000(,%rax,8),%rax; ip:", {}, "base", 0x404000)
        self.check("mov 0x404000(%rax),%rax; ip:", {}, "overwritten")
        self.check("vpgatherdd %ymm2,(%rbx,%ymm1,4),%ymm0; ip:", dict(rbx=P, rcx=1, rdx=1), "base", P, size=4)
        self.check("bt %rax,(%rbx); ip:", dict(rbx=P, rax=4096), "base", P)

    def test_doubt(self):
        self.check("ip: mov (%rbx),%eax", dict(rbx=P), "doubt")
        self.check("nop; mov (%rbx),%eax; ip = . - 1", dict(rbx=P), "doubt")
        self.check(".byte 6; mov (%rbx),%eax; ip:", dict(rbx=P), "doubt")
        self.check("jmp 1f; .byte 6; 1: mov (%rbx),%eax; ip:", dict(rbx=P), "exact", P)
        self.check("mov (%rbx),%eax; ret; nop; ip:", dict(rbx=P), "doubt")
        self.architecture = "i386"
        self.check("mov (%rbx),%eax; ip:", dict(rbx=P), "doubt")

    def test_branch_targets(self):
        skip = "jz ip; mov (%rbx),%eax; ip:"
        self.check(skip, dict(rbx=P, flags=0), "exact", P)
        self.check(skip, dict(rbx=P), "doubt")
        self.check("jz ip; mov %ebx,%eax; ip:", {}, "none", instruction=0)
        self.check("add (%rbx),%eax; ip: dec %ecx; jnz ip", dict(rbx=P, rax=0, rcx=5, flags=ZERO | PARITY), "exact", P)
        # The flags are those of comparing 3 with 7, which is not what these registers would have given.
        loop = "mov (%rbx),%eax; ip: inc %rcx; cmp %rdx,%rcx; jne ip"
        self.check(loop, dict(rbx=P, rcx=9, rdx=7, flags=CARRY | SIGN | PARITY), "exact", P)
        self.check(loop, dict(rbx=P, rcx=3, rdx=7, flags=CARRY | SIGN | PARITY), "doubt")
        self.check("mov $0,%ecx; mov (%rbx),%eax; ip: inc %ecx; jmp ip", dict(rbx=P, rcx=4), "none")

    def test_jump_tables(self):
        source = "jmp *%rdx; mov (%rbx),%eax; ip:"
        self.check(source, dict(rbx=P, rdx=P + START + 4, bias=P), "none")
        self.check(source, dict(rbx=P, rdx=P + START + 2, bias=P), "exact", P)

    def test_fused_compare(self):
        self.check("cmp %eax,(%rbx); je 1f; ip: nop; 1:", dict(rbx=P, flags=0), "exact", P, instruction=START)
        self.check("test %al,(%rbx); je ip; ret; ip:", dict(rbx=P, flags=ZERO), "exact", P, instruction=START)
        self.check("mov (%rbx),%eax; je 1f; ip: nop; 1:", dict(rbx=P, flags=0), "none")

    def test_faulted_instruction(self):
        self.check("mov (%rbx),%eax; ip: mov %eax,(%rdi)", dict(rbx=8, rdi=P, flags=RESUME), "exact", P, mode="w")

    def test_unrolling(self):
        for body, advance, unroll in [
                ("paddq (%rdi),%xmm0; ip: movdqu 16(%rdi),%xmm2; paddq 48(%rdi),%xmm0; paddq 32(%rdi),%xmm1", 64, [4, 16]),
                ("ip: add (%rdi),%rax; add 256(%rdi),%rax", 512, [2, 256]),
                ("ip: add (%rdi),%rax; add $256,%rdi; add (%rdi),%rax", 256, [2, 256]),
                ("ip: add (%rdi),%rax; add 8(%rdi),%rax", 256, [1, 0]),
                ("ip: add (%rdi),%rax; add 8(%rdi),%rax; add 64(%rdi),%rax; add 72(%rdi),%rax", 128, [2, 64]),
                ("ip: add (%rdi),%rax; add 8(%rsi),%rax", 16, [1, 0])]:
            self.check(f"1: {body}; add ${advance},%rdi; cmp %rdi,%rdx; jne 1b", dict(rdi=P), "exact", verb="at",
                       unroll=unroll)

    def test_calls_and_exits(self):
        self.assertEqual(self.ask("call", "nop; call start + 0x500; ip:"), [[START + 1, START + 0x500, 0]])
        self.assertEqual(self.ask("call", "call *16(%rip); ip:"), [[START, START + 22, 1]])
        self.assertEqual(self.ask("call", "call *%rax; ip:"), [])
        self.assertEqual(self.ask("call", "mov $0xe8,%eax; ip:"), [])
        self.assertEqual(self.ask("exits", "jz 1f; jnz start - 16; 1: jmp *%rax; bnd jmp *8(%rip)"),
                         [[START + 2, START - 16, 0], [START + 6, START + 21, 1]])

    def test_arbitrary_bytes(self):
        invalid = bytes.fromhex("06070e16171e1f272f373f606162828c8d8e8f9ac4c5c6c7ced4d5d6d9dadbdddfeaf0feff0f")
        self.check_arbitrary_bytes(random.Random(1).randbytes(3000).translate(None, invalid) + invalid)

    def test_describe(self):
        answer = self.ask("at", "ip: mov %rax,8(%rbx)")
        self.assertEqual((answer["text"], answer["length"]), ("mov %rax, 0x08(%rbx)", 4))


@unittest.skipUnless(platform.machine() == "x86_64", "runs x86-64 code")
class Live(harness.Case):
    def test_samples_land_after_a_stall(self):
        self.assertEqual(self.execute(harness.BUILD / "test" / "decode_query", "landing").stdout, "after\n")

    def test_single_stepping_compiled_code_and_the_c_library(self):
        for compiler, *flags in [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")]:
            with self.subTest(compiler=compiler, flags=flags):
                program = harness.compiled("decode/stepped.c", *flags, compiler=compiler)
                done = self.execute(harness.BUILD / "test" / "decode_step", -100000, program, status=None)
                if done.returncode == 77:
                    self.skipTest("ptrace is not allowed")
                self.assertEqual(done.returncode, 0, done.stderr)
                counts = json.loads(done.stdout.splitlines()[-1])
                self.assertEqual(counts["wrong"], 0, done.stdout)
                self.assertGreater(counts["exact"], max(5000, 0.8 * sum(counts.values())), counts)


if __name__ == "__main__":
    harness.main()
