"""Made-up servers for the stand-in kernel in tests/standin/uncore, and traffic routed over their dies."""

import collections

import harness
import pmus

STANDIN = harness.BUILD / "test" / "stallmap-uncore"
SKX = "GenuineIntel-6-55-4"
CONTROLLERS = [(1, 0), (1, 5)]
# By CAPID6 bit: down each column, from left to right.
PLACES = [(row, column) for column in range(6) for row in range(5) if (row, column) not in CONTROLLERS]
DATA_RING = {"up": 0x3aa, "down": 0xcaa, "left": 0x3ab, "right": 0xcab}
CACHE_KIB = 4
PROBE_BYTES = 32 * CACHE_KIB * 1024


def route(source, target):
    """Each tile that a packet enters, and its direction of travel: first up or down, then across."""
    row, column = source
    while (row, column) != target:
        if row != target[0]:
            way, row = ("down", row + 1) if row < target[0] else ("up", row - 1)
        else:
            way, column = ("right", column + 1) if column < target[1] else ("left", column - 1)
        yield (row, column), way


class Server:
    """Each socket has `cores` cores of two threads. Its counters are opened on its first CPU."""

    def __init__(self, root, cpu, sockets=1, cores=1):
        self.root, self.first_cpus, self.types, self.lines = root, [s * cores for s in range(sockets)], {}, []
        self.cores = cores
        pmus.set_cpu(root, cpu)
        total = sockets * cores
        files = {"cpu/online": f"0-{2 * total - 1}", "cpu/cpu0/cache/index0/type": "Unified",
                 "cpu/cpu0/cache/index0/level": 3, "cpu/cpu0/cache/index0/size": f"{CACHE_KIB}K"}
        for cpu in range(2 * total):
            files[f"cpu/cpu{cpu}/topology/physical_package_id"] = cpu % total // cores
            files[f"cpu/cpu{cpu}/topology/core_id"] = cpu % cores
        for socket, first in enumerate(self.first_cpus):
            files[f"node/node{socket}/cpulist"] = f"{first}-{first + cores - 1},{total + first}-{total + first + cores - 1}"
        pmus.write(root / "sys/devices/system", files)

    def add_pmu(self, name, formats=None, events=None, cpus=None):
        self.types[name] = 1000 + len(self.types)
        pmus.add_pmu(self.root, name, self.types[name], formats or {}, events,
                     cpumask=",".join(map(str, cpus or self.first_cpus)))

    def set_capid6(self, socket, capid6, readable=256):
        device = self.root / f"sys/bus/pci/devices/0000:{0xf0 - socket:02x}:1e.3"
        pmus.write(device, {"vendor": "0x8086", "device": "0x2083", "local_cpulist": self.first_cpus[socket]})
        (device / "config").write_bytes((bytes(0x9c) + (capid6 | 0xf0000000).to_bytes(4, "little") + bytes(96))[:readable])

    def count(self, pmu, socket, config, count, config1=0, core=-1):
        self.lines.append(f"{self.types[pmu]} {self.first_cpus[socket]} {config:x} {config1:x} {core} {count}")

    def environment(self):
        pmus.write(self.root, {"counts": "\n".join(self.lines)})
        return {"STANDIN_ROOT": str(self.root)}


class Die:
    """A 28-tile die whose mirrored columns have their left and right counters swapped."""

    def __init__(self, server, socket, capid6, mirrored=1):
        self.server, self.socket, self.mirrored = server, socket, mirrored
        self.chas = {place: cha for cha, place in enumerate(p for bit, p in enumerate(PLACES) if capid6 >> bit & 1)}
        self.arrivals = collections.Counter()
        server.set_capid6(socket, capid6)
        for cha in self.chas.values():
            if f"uncore_cha_{cha}" not in server.types:
                server.add_pmu(f"uncore_cha_{cha}")

    def send(self, source, target, count, core=-1, event_offset=0):
        for place, way in route(source, target):
            if place not in self.chas:
                continue
            if core < 0 and not event_offset:
                self.arrivals[place, way] += count
            if place[1] % 2 == self.mirrored:
                way = {"left": "right", "right": "left"}.get(way, way)
            self.server.count(f"uncore_cha_{self.chas[place]}", self.socket, DATA_RING[way] + event_offset, count, core=core)

    def put_core(self, cpu, place):
        """While it reads, each controller sends it half of the bytes, 32 to a count."""
        for controller in CONTROLLERS:
            self.send(controller, place, PROBE_BYTES // 2 // 32, core=cpu)


class Case(harness.Case):
    in_memory = True

    def standin(self, server, *arguments, env=None, **options):
        return self.execute(STANDIN, *arguments, env={**server.environment(), **(env or {})}, **options)
