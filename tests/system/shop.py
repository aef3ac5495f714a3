"""A made-up run with something for every view, and ways to read the formats that hold it."""

import json
import re
import zlib

from recordings import EXACT, GLOBAL, HEAP, NO_ACCESS, READ, TIMER, WRITE, Recording

SOURCE_TEXT = "".join(f"int line_{number};\n" for number in range(1, 101))
ORDERS, TABLE = 0x7F0000000000, 0x500000
LATENCY, L2, DRAM = 16, 3, 7
CPU_TIME, KERNEL, SPINNING, PAGE_FAULT = 1, 128, 2, 4
# Each with the way that reports spell it.
HOSTILE_NAMES = {
    "</script><!--<img src=x onerror=alert(1)>\"'": "</script><!--<img src=x onerror=alert(1)>\"'",
    '=1+1,"x"': '=1+1,"x"',
    "\x1b[2J\x1b]0;x\x07\r\n\x9b\u202e": r"\x1b[2J\x1b]0;x\x07\x0d\x0a\xc2\x9b\xe2\x80\xae",
}


def note_source(recording, path, text=SOURCE_TEXT, newer=False):
    recording.add(14, str(path), len(text.encode()), zlib.crc32(text.encode()), int(newer))


def shop(source="shop.c", rename=lambda name: name, rank=None, orders=500, **more):
    """With 500 `orders`, 1,000 samples in this order:

    500 sweep up an array of struct order from the other node: .price in 3 of 5, on line 20, and .quantity, on line 21
    200 read the table from L2, alternately at its start and a terabyte on
    200 are two threads' writes to stats.hits and stats.misses
    100 touch no memory
    """
    made, file = Recording(rename("./shop"), rank=rank, nodes=["0-1", "2", ""], host=rename("host"), **more), str(source)
    made.add(3, rename("A note."))
    long, text = made.define(6, 0, rename("long"), 8), made.define(6, 0, "char[176]", 176)
    members = [("id", long, 0), (rename("price"), long, 8), ("note", text, 16), ("quantity", long, 200)]
    order = made.define(7, None, made.define(6, 1, rename("struct order"), 256, 0, members))
    counts = made.define(7, None, made.define(6, 1, "struct stats", 16, 0, [(rename("hits"), long, 0), ("misses", long, 8)]))
    array = made.define(8, HEAP, 1, None, None, 0, [(rename("load"), file, 10), ("main", file, 90)])
    table, stats = (made.define(8, GLOBAL, 1, rename(name), rename("shop")) for name in ("table", "stats"))
    price, quantity, look_up, count = (
        made.define(5, rename("shop"), line, rename("mov (%rax), %rbx"), [(rename(function), file, line)])
        for function, line in [("revenue", 20), ("revenue", 21), ("look_up", 50), ("count", 70)])

    def measured(code, latency, level, *place):
        made.samples += 1
        made.add(9, 2_000_000, 1, 1, code, EXACT, 0, READ | LATENCY, 8, latency, level, 1, *place)

    for n in range(orders):
        code, offset = (price, 8) if n % 5 < 3 else (quantity, 200)
        offset += n << 19
        measured(code, 300, DRAM, ORDERS + offset, offset, orders << 19, array, order, 0, 0, 2)
    for n in range(200):
        measured(look_up, 14, L2, TABLE + (n % 2 << 40), 0, 0, table, 0, 0, 0, 1)
    for n in range(200):
        made.sample(count, EXACT, 1 + n % 2, WRITE, 0x600000 + n % 2 * 8, n % 2 * 8, 16, stats, counts)
    return made.other(100)


def solver(rename=lambda name: name):
    """1,000 samples with call stacks, all below main:

    100 in hourglass at its arrays dvdx and dvdy, and 300 in the kernel for their 2,000 repeated page faults
    200 in total at mesh->x, of which 150 are called from first and 50 from second
    100 in step at mesh->y
    250 compute in step, and 50 spin there
    """
    made = Recording(rename("./solver"))
    timer = made.define(15, TIMER, CPU_TIME, None, 1)

    def array(line, variable, owner=None, declared_in="hourglass"):
        block = made.define(8, HEAP, 1, None, None, 0, [("allocate", "prog.c", line)])
        made.add(18, block, rename(variable), owner and rename(owner), rename(declared_in), "std::vector<double>" if owner else "double *")
        made.add(19, block, 8 << 20, 1)
        return block

    def spend(count, calls, block=0, activity=0, kind=9, weight=1_000_000):
        *callers, function = map(rename, ["main", *calls.split()])
        stack, code = 0, made.code(function)
        for caller in callers:
            stack = made.define(16, stack, made.code(caller))
        flags = KERNEL if activity == PAGE_FAULT else READ if block else 0
        for n in range(count):
            made.samples += kind == 9
            made.add(kind, 1_000_000, 1, 1, code, EXACT if block else NO_ACCESS, 0, flags, 8, 0, 0, 0, (block << 24) + n % 8 * 8, n % 8 * 8,
                     8 << 20, block, 0, 0, 0, 0, timer, weight, stack, activity, int(kind == 17))

    for scratch in array(1, "dvdx"), array(2, "dvdy"):
        spend(50, "step hourglass", scratch)
        spend(150, "step hourglass", scratch, PAGE_FAULT)
        spend(10, "step hourglass", scratch, PAGE_FAULT, kind=17, weight=100)
    x, y = array(3, "mesh->x", "mesh->", "main"), array(4, "mesh->y", "mesh->", "main")
    spend(150, "first total", x)
    spend(50, "second total", x)
    spend(100, "step", y)
    spend(250, "step")
    spend(50, "step", activity=SPINNING)
    return made


def hostile_files(folder, name):
    """Two ranks in which every name begins with `name`, and so do the files' names and each line of source."""
    files = [f"{name.replace('/', '')}{rank}.rec" for rank in range(2)]
    source, text = folder / f"{name}.c", SOURCE_TEXT.replace("int", name.replace("\n", ""))
    source.parent.mkdir(exist_ok=True)
    source.write_bytes(text.encode())
    for rank, file in enumerate(files):
        recording = shop(source, lambda plain: name + plain.strip("./"), f"{name}{rank}", orders=20)
        note_source(recording, source, text)
        recording.add(3, name, 1)
        recording.save(folder / file)
    return files


def mesh(note="A note."):
    """Data goes from the memory controller down to CHA 1, and right to CHA 2."""
    def cha(number, row, column, **counts):
        ring = {f"{way}_BL_READ": counts.get(way, 0) for way in ("UP", "DOWN", "LEFT", "RIGHT")}
        return {"kind": "cha", "cha": number, "cpu": number, "row": row, "column": column, "counts": {**ring, note: number}}

    tiles = [{"kind": "imc", "row": 0, "column": 0}, cha(0, 0, 1), cha(1, 1, 0, DOWN=9000), cha(2, 1, 1, RIGHT=4000)]
    return json.dumps({"cpu": "GenuineIntel-6-55-4", "seconds": 2, "notes": [note],
                       "sockets": [{"mirrored": "none", "mirroring": "given", "tiles": tiles}]})


def embedded(page):
    """The document in an HTML report, ending where a browser would end it."""
    return json.loads(re.search(r'<script id="report" type="application/json">(.*?)</script', page, re.S | re.I)[1])
