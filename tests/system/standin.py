"""Runs the command on machines that we do not have, through the stand-in kernel of tests/standin/sampling."""

import functools
import json
import platform
import re
import subprocess
import unittest

import harness


class Case(harness.Case):
    """A setup is "MACHINE KERNEL PARANOID", such as "zen4 6.14 2"."""

    in_memory = True

    def sysroot(self, setup):
        return self.folder / setup.replace(" ", "_")

    def standin(self, setup, *arguments, env=None, **options):
        env = {"STANDIN": setup, "STANDIN_ROOT": str(self.sysroot(setup)), **(env or {})}
        return self.execute(harness.BUILD / "test" / "stallmap-standin", *arguments, env=env, **options)

    def standin_json(self, setup, *arguments, **options):
        return json.loads(self.standin(setup, *arguments, "--format", "json", **options).stdout)

    def live(self, setup, *arguments, env=None, **options):
        """A whole run: the timer and breakpoints are real, and the hardware samples programs that counted() built."""
        return self.standin(setup, *arguments, env={"STANDIN_LOG": str(self.folder / "operations"), **(env or {})}, **options)

    def saved(self, setup):
        """The machine as a sysroot for the real command."""
        self.standin(setup, "--version")
        return self.sysroot(setup)


def subject():
    """The program whose operations the stand-in samples; its source gives the right answer."""
    return harness.compiled("standin/sampling/subject.c")


OPERAND = re.compile(r"[^\s,]*\([^)]*\)")
READS, WRITES = 1, 2


def instrument(assembly):
    """Puts before each memory access what standin/sampling/live/agent.c describes."""
    instructions = 0
    for line in assembly.splitlines():
        name = (line.split() or ["."])[0]
        if not line.startswith("\t") or name[0] in ".#":
            yield line
            continue
        instructions += 1
        operand = OPERAND.search(line)
        if not operand or re.match("lea|nop|call|jmp|rep|prefetch", name) or re.search("%[fg]s:|@", line):
            yield line
            continue
        is_target = line.rstrip().endswith(")") and not re.match("cmp|test|push|i?div|i?mul", name)
        direction = READS if not is_target else WRITES if re.match("v?mov|set", name) else READS | WRITES
        yield (f"leaq {operand[0]},%r10; movq %fs:standin_cursor@tpoff,%r11; leaq {instructions}(%r11),%r11;"
               "movq %r11,%fs:standin_cursor@tpoff; movzbl (%r11),%r11d;"
               f".byte 0x0f,0x1f,0x80; .long (2f-1f)*4+{direction}\n1:{line}\n2:")
        instructions = 0


@functools.cache
def counted(source):
    """Builds a program, named from the top of the tree, whose operations a live stand-in can sample."""
    harness.need("gcc")
    if platform.machine() != "x86_64":
        raise unittest.SkipTest("operations can be counted on x86-64 only")
    path = harness.SOURCE / source
    program = harness.BUILD / "counted" / path.stem
    program.parent.mkdir(exist_ok=True)
    assembly = subprocess.check_output(["gcc", "-O2", "-g", "-S", "-ffixed-r10", "-ffixed-r11", "-o", "-", path], text=True)
    agent = harness.SOURCE / "tests/standin/sampling/live/agent.c"
    subprocess.run(["gcc", "-O2", "-pthread", "-o", program, agent, "-x", "assembler", "-"],
                   input="\n".join(instrument(assembly)) + "\n", text=True, check=True)
    return program
