"""Writes recordings without the library, by docs/internals/architecture.md, so that a test knows what they hold."""

import random
from struct import pack

TIMER, SIGNAL = 4, 5
HEAP, GLOBAL, STACK = 1, 2, 3
NO_ACCESS, IN_DOUBT, EXACT = 0, 1, 4
READ, WRITE = 2, 4
SMALL = {None: b"\0", **{number: bytes([number]) for number in range(128)}}


def encoded(value):
    if isinstance(value, int) or value is None:
        return SMALL.get(value) or bytes([value & 127 | 128]) + encoded(value >> 7)
    if isinstance(value, str):
        return encoded(len(value.encode()) + 1) + value.encode() + b"\0"
    if isinstance(value, list):
        return encoded(len(value)) + b"".join(map(encoded, value))
    body = b"".join(map(encoded, value))
    return encoded(len(body)) + body


class Recording:
    """Two threads, named after the program, that are sampled once a millisecond."""

    def __init__(self, command="./prog", rank=None, ranks=0, method=TIMER, host="host", seed=0, nodes=(), frequency=1000):
        self.entries, self.ids, self.samples, self.random = [], {}, 0, random.Random(seed)
        self.add(1, method, None, command, host, None, None if rank is None else str(rank), frequency, 64, 32768, 1 << 20,
                 1 << 25, list(enumerate(nodes)), ranks)
        for tid in 100, 101:
            self.define(4, 100, tid, command.rpartition("/")[2])

    def add(self, kind, *fields):
        self.entries.append(encoded(kind) + encoded(fields))

    def define(self, kind, *fields):
        self.ids[kind] = self.ids.get(kind, 0) + 1
        self.add(kind, self.ids[kind], *fields)
        return self.ids[kind]

    def code(self, function):
        return self.define(5, "prog", self.ids.get(5, 0), None, [(function, "prog.c", 1)])

    def sample(self, code, finding, thread=1, flags=0, *place):
        self.samples += 1
        self.add(9, 2_000_000, thread, thread, code, finding, 0, flags, 8, 0, 0, 0, *place)

    def data(self, what, samples, struct=None, size=4096, reader="work", kind=GLOBAL):
        """`what` is a global's name, or an allocation's call chain as (function, line) pairs."""
        site = [] if isinstance(what, str) else [(name, "prog.c" if line else None, line) for name, line in what]
        made = self.define(8, HEAP if site else kind, 1, None if site or kind == STACK else what, None, int(kind == STACK), site)
        variable = struct and self.define(7, None, self.define(6, 1, struct, 64))
        code, start = self.code(reader), self.random.randrange(1 << 20) << 24
        for _ in range(samples):
            offset = self.random.randrange(size // 8) * 8
            self.sample(code, EXACT, 1, READ, start + offset, offset, size, made, variable)
        return self

    def contended(self, name, samples, apart=8):
        """Both threads write one line, `apart` bytes apart."""
        made, code = self.define(8, GLOBAL, 1, name), self.code("count")
        start = self.random.randrange(1 << 20) << 24
        for n in range(samples):
            self.sample(code, EXACT, 1 + n % 2, WRITE, start + n % 2 * apart, n % 2 * apart, 256, made)
        return self

    def other(self, samples, finding=NO_ACCESS):
        code = self.code("compute")
        for _ in range(samples):
            self.sample(code, finding)
        return self

    def save(self, path, seconds=None):
        nanoseconds = int(seconds * 1e9) if seconds else self.samples * 1_000_000
        return self.save_with(path, (nanoseconds, 1, nanoseconds, 0, 0, 0, 1))

    def save_with(self, path, totals):
        plain = b"".join(self.entries) + encoded(2) + encoded(totals)
        frame = b"\x28\xb5\x2f\xfd\xa0" + pack("<I", len(plain))  # zstd, with stored blocks
        for at in range(0, len(plain), 65536):
            block = plain[at:at + 65536]
            frame += (len(block) << 3 | (at + 65536 >= len(plain))).to_bytes(3, "little") + block
        path.write_bytes(b"STALLMAP" + pack("<II", 1, len(frame)) + frame)
        return path
