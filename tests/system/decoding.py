"""Assembles snippets and puts questions about them to the instruction decoder."""

import json
import random

import harness

START = 0x1000
POINTER = 0x7F00_0000_0000


class Case(harness.Case):
    """In a snippet, `;` parts instructions and the label `ip` marks where the thread stopped."""

    architecture = tools = registers = None
    assembler_flags = ()

    def assemble(self, source):
        harness.need(f"{self.tools}as")
        self.execute(f"{self.tools}as", *self.assembler_flags, "-o", "code.o",
                     input=f"start: {source}; nop\n.ifndef ip; ip = start; .endif\n.long ip - start\n")
        self.execute(f"{self.tools}objcopy", "-Obinary", "-j.text", "code.o", "code")
        code = (self.folder / "code").read_bytes()
        return code[:-4], START + int.from_bytes(code[-4:], "little")

    def query(self, code, questions, start=START):
        (self.folder / "code").write_bytes(code)
        done = self.execute(harness.BUILD / "test" / "decode_query", self.architecture, "code", start,
                            input="\n".join(questions))
        return [json.loads(line) for line in done.stdout.splitlines()]

    def question(self, verb, ip, words=(), **state):
        settings = [(self.registers.index(name) if name in self.registers else name, value)
                    for name, value in state.items()] + [("word", word) for word in words]
        return " ".join([verb, str(ip), *(f"{name}={value % 2**64}" for name, value in settings)])

    def ask(self, verb, source, **state):
        code, ip = self.assemble(source)
        return self.query(code, [self.question(verb, ip, **state)])[0]

    def check(self, source, state, outcome, address=None, verb="before", **expected):
        with self.subTest(source=source, state=state):
            expected["outcome"] = outcome
            if address is not None:
                expected["address"] = address % 2**64
            answer = self.ask(verb, source, **state)
            self.assertEqual({key: answer[key] for key in expected}, expected)

    def check_arbitrary_bytes(self, code):
        """Whatever the code and registers, an answer names an instruction of the routine."""
        seeded = random.Random(3)
        state = {name: seeded.getrandbits(64) for name in self.registers}
        questions = [self.question(verb, ip, flags=seeded.getrandbits(12), **state)
                     for ip in range(START - 2, START + len(code) + 2) for verb in ("before", "at")]
        named = [answer["instruction"] for answer in self.query(code, questions) if answer["size"]]
        self.assertGreater(len(named), 50)
        self.assertTrue(START <= min(named) and max(named) < START + len(code))
