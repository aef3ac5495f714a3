"""mesh against a real part's layout, and against traffic that is routed over made-up dies."""

import csv
import io
import json
import os
import random
import re

import harness
import pmus
import uncore
from uncore import SKX

# A Xeon Gold 5220R as CHA/CPU, from the dont-mesh-around study (CSAIL-Arch-Sec).
GOLD = """
    0/0    4/1   9/15  13/16  17/17  22/12
    IMC   5/14   10/9  14/10  18/11    IMC
   1/13    6/8  11/20  15/21  19/22  23/23
    2/7   7/19   12/3      x   20/5   24/6
    3/-    8/2      x   16/4  21/18   25/-
"""
GOLD_CAPID6 = 0x0ffddfff
GOLD_CELLS = {(row, column): cell for row, line in enumerate(GOLD.strip().splitlines())
              for column, cell in enumerate(line.split())}
ONCE = ("mesh", "--interval", "0.01")


def cells(socket):
    return {(tile["row"], tile["column"]): {"imc": "IMC", "disabled": "x"}.get(tile["kind"])
            or f"{tile['cha']}/{'-' if tile['cpu'] is None else tile['cpu']}" for tile in socket["tiles"]}


def drawn_links(picture):
    """Reads a picture of one die back: the count on each arrow, by the tile that it enters."""
    lines = picture.splitlines()[1:21]
    edges = [match.start() for match in re.finditer(r"\[", lines[1])]
    links = {}
    for number, line in enumerate(lines):
        for match in re.finditer(r"([\^v<])(\d+)|(\d+)>", line):
            row, way = number // 4, {"^": "up", "v": "down", "<": "left", None: "right"}[match[1]]
            column = sum(edge <= match.end() for edge in edges) - 1
            links[(row - (way == "up"), column), way] = int(match[2] or match[3])
    return links


class Layouts(harness.Case):
    def test_capid6_gives_the_real_parts_layout(self):
        socket, = self.json("mesh", "--layout", "--cpu", "GenuineIntel-6-55-7", "--capid6", hex(GOLD_CAPID6))["sockets"]
        self.assertEqual(cells(socket), {place: re.sub("/.*", "/-", cell) for place, cell in GOLD_CELLS.items()})
        self.assertEqual(socket["tiles"][6], {"row": 1, "column": 0, "kind": "imc", "cha": None, "cpu": None})
        picture = self.stallmap("mesh", "--layout", "--cpu", SKX, "--capid6", "0FFDDFFF").stdout
        self.assertEqual(re.findall(r"\[ *(\w+) *\]", picture)[:30], [cell.split("/")[0] for cell in GOLD_CELLS.values()])

    def layout(self, text, *more):
        (self.folder / "die").write_bytes(text.encode())
        return ["mesh", "--layout", "--cpu", "GenuineIntel-6-8F-8", "--layout-file", "die", *more]

    def test_a_file_however_it_was_saved(self):
        as_csv = "\n".join(",".join(f'"{cell}"' for cell in line.split()) or ",,,,," for line in GOLD.splitlines())
        for text in (GOLD, "\ufeff# mine\r\n" + GOLD.replace("\n", "\r\n\r\n"), GOLD.swapcase(), GOLD.replace("\n", "\r"),
                     re.sub(" +", "\t", GOLD), as_csv, "sep=;\nSocket 0:\n" + as_csv.replace(",", ";").replace("25/-", "25.0")):
            self.assertEqual(cells(self.json(*self.layout(text))["sockets"][0]), GOLD_CELLS)

    def test_a_file_of_capid_bits_serves_every_part(self):
        first, second = self.json(*self.layout("b0 . b2\nb1 imc0 b33", "--capid6", "200000005,7"))["sockets"]
        self.assertEqual(cells(first), {(0, 0): "0/-", (0, 2): "1/-", (1, 0): "x", (1, 1): "IMC", (1, 2): "2/-"})
        self.assertEqual(cells(second)[1, 2], "x")

    def test_bad_layouts(self):
        for text, *words in (("0 1\n2", "die:2", "1 cells"), ("0 q", "die:1", "'q' is no tile"), ("0 0", "twice"),
                             ("0/1 1/1", "CPU 1"), ("", "no grid"), ("x imc", "no CHA"), ("b0 1", "not both"), ("b0", "--capid6"),
                             ("0\nsocket 0\n0", "die:2", "already"), ("mirrored yes", "odd, even"), ("0 " + "x " * 40, "32"),
                             ("0\0", "not UTF-8"), ('{"sockets": 1}', "sockets")):
            self.assert_refuses(self.layout(text), *words)
        self.assert_refuses(self.layout("socket 0\nb0 b1", "--capid6", "1,2"), "no grid for socket 1")
        for arguments, *words in (([SKX], "--capid6"), ([SKX, "--capid6", "1fffffff"], "bit 28"), ([SKX, "--capid6", "zz"], "hexadecimal"),
                                  (["GenuineIntel-6-6A-6", "--capid6", "ff"], "--layout-file")):
            self.assert_refuses(["mesh", "--layout", "--cpu", *arguments], *words)

    def test_bad_saved_counts(self):
        def saved(seconds=1, **tile):
            return json.dumps({"seconds": seconds, "sockets": [{"tiles": [{"kind": "cha", "cha": 0, **tile}]}]})
        for text, *words in (("{\n,", "saved:2:"), ("[]", "not from"), (saved(row=99, column=0), "sockets[0].tiles[0]", "row"),
                             (saved(row=1), "column"), (saved(kind="core"), "kind"), (saved(counts={"A": -1}), "count of A"),
                             (saved(0, counts={"A": 1}), "seconds"), (saved() + "\n" + saved(), "one interval")):
            (self.folder / "saved").write_text(text)
            self.assert_refuses(["mesh", "--load", "saved"], *words)
        (self.folder / "saved").write_text(saved(counts={"\x1b[2J": 5}))
        self.assertIn("\\x1b[2J", self.stallmap("mesh", "--load", "saved").stdout)

    def test_latency_needs_two_usable_cpus(self):
        self.assert_refuses(["mesh", "--latency", "--cpus", min(os.sched_getaffinity(0))], "two CPUs")
        self.assert_refuses(["mesh", "--latency", "--cpus", "0-99999"], "CPUs")


class Traffic(uncore.Case):
    def mesh(self, server, *arguments):
        return json.loads(self.standin(server, *arguments, "--format", "json").stdout)

    def gold(self, sockets=1, cpu=SKX):
        server = uncore.Server(self.folder / "root", cpu, sockets, cores=24)
        dies = [uncore.Die(server, socket, capid6) for socket, capid6 in enumerate([GOLD_CAPID6, 0x07fffffe][:sockets])]
        return server, *dies

    def test_random_dies(self):
        chance = random.Random(1)
        servers = {chas: uncore.Server(self.folder / str(chas), SKX, cores=cores)
                   for chas, cores in ((19, 18), (22, 22), (24, 24), (26, 24), (27, 26))}
        for pattern in range(104):
            chas = chance.choice(list(servers))
            enabled, server = chance.sample(range(28), chas), servers[chas]
            capid6 = sum(1 << bit for bit in enabled)
            die = uncore.Die(server, 0, capid6, mirrored=pattern % 2)
            homes = [uncore.PLACES[bit] for bit in enabled[:server.cores]]
            with self.subTest(capid6=hex(capid6)):
                self.check_locate(die, homes, chance)
                self.check_links(die, homes, chance)

    def check_locate(self, die, homes, chance):
        die.server.lines.clear()
        for cpu, place in enumerate(homes):
            die.put_core(cpu, place)
            die.send(place, chance.choice(homes), 600, core=cpu)  # its evictions
        tiles = self.mesh(die.server, "mesh", "--locate")["sockets"][0]["tiles"]
        self.assertEqual({t["cpu"]: (t["row"], t["column"]) for t in tiles if t["cpu"] is not None}, dict(enumerate(homes)))

    def check_links(self, die, homes, chance):
        die.server.lines.clear()
        for _ in range(100):
            die.send(chance.choice(homes + uncore.CONTROLLERS), chance.choice(homes), 6 * chance.randint(1, 6))
        edge = next(place for place in die.chas if place[1] in (0, 5))
        die.send((edge[0], 2), edge, 3000, event_offset=-4)  # requests, enough to show what is mirrored
        picture = self.standin(die.server, "mesh", "--ring", "bl,ad", "--", "true").stderr
        self.assertEqual(drawn_links(picture), die.arrivals)
        self.assertNotIn("assumed", picture)

    def test_each_socket_has_its_own_die(self):
        server, first, second = self.gold(sockets=2)
        for place, cell in GOLD_CELLS.items():
            if cell[-1].isdigit():
                first.put_core(int(cell.split("/")[1]), place)
        for core, place in enumerate(list(second.chas)[:22]):
            second.put_core(24 + core, place)
        second.put_core(46, (1, 1))  # two cores that seem to share a tile, and one that is never seen
        found = self.mesh(server, "mesh", "--locate", "--save", "located")
        self.assertEqual(cells(found["sockets"][0]), GOLD_CELLS)
        self.assertEqual([cells(found["sockets"][1])[place] for place in ((0, 0), (2, 0), (1, 1))], ["x", "0/24", "4/-"])
        self.assertIn("3 of 48 cores were not found", found["notes"][0])
        self.assertIn("[ 7/19]", self.standin(server, *ONCE, "--layout-file", "located").stdout)

    def test_saved_counts_are_drawn_elsewhere(self):
        server, die = self.gold()
        die.send((1, 0), (3, 1), 34_000_000)
        server.count("uncore_cha_7", 0, 0x334, 1_200_000, config1=0xf1 << 17)
        server.count("uncore_cha_7", 0, 0x73d, 5000)
        done = self.standin(server, "mesh", "--save", "saved", "--", "sh", "-c", "echo mine; exit 3", status=3)
        self.assertEqual(done.stdout, "mine\n")
        self.standin(server, "mesh", "--save", "saved", "--", "no-such-program", status=127)
        for label in ("v34M", "34M>[", "|L1.2M|", "|S5.0k|", "estimates", "assumed"):
            self.assertIn(label, done.stderr)
        self.assertLess(max(map(len, done.stderr.splitlines())), 80)
        self.assertEqual(self.stallmap("mesh", "--load", "saved").stdout, done.stderr)
        self.assertEqual(self.json("mesh", "--load", "saved"), json.loads((self.folder / "saved").read_text()))
        rows = csv.DictReader(io.StringIO(self.stallmap("mesh", "--load", "saved", "--format", "csv").stdout))
        row = next(row for row in rows if row["cha"] == "7")
        self.assertEqual((row["bl_right"], row["LEFT_BL_READ"], row["cpu"]), ("34000000", "34000000", ""))

    def test_many_events_take_turns_and_conflicting_filters_stay_apart(self):
        server, die = self.gold()
        die.send((0, 3), (0, 2), 6000, event_offset=-2)
        for state, count in ((0xf0, 600), (0x01, 1200)):
            server.count("uncore_cha_3", 0, 0x1134, count, config1=state << 17)
        events = "LLC_ANY_LOOKUP:FILTER0_LLC_HIT,LLC_ANY_LOOKUP:FILTER0_LLC_MISS,HITME_HIT_ALL"
        found = self.mesh(server, *ONCE, "--ring", "all", "-e", events)
        tiles = {tile["cha"]: tile for tile in found["sockets"][0]["tiles"]}
        self.assertEqual([tiles[3]["counts"][name] for name in events.split(",")], [600, 1200, 0])
        self.assertEqual(tiles[9]["traffic"]["ak"], {"up": 0, "down": 0, "left": 6000, "right": 0})
        self.assertTrue(found["estimated"])
        self.assertFalse(self.mesh(server, *ONCE, "--no-heat")["estimated"])
        plan = self.json("mesh", "--sysroot", server.root, "--dry-run", "--ring", "all", "-e", events)
        self.assertEqual((len(plan), len({row["group"] for row in plan})), (26 * 22, 26 * 7))
        self.assertIn("not an event of the CHAs", self.standin(server, *ONCE, "-e", "cycles", status=1).stderr)

    def test_stat_takes_turns_too(self):
        server, _ = self.gold()
        counts = {"UP_BL_READ": (0x3aa, 0), "DOWN_AD_READ": (0xca6, 0), "LEFT_AK_READ": (0x3a9, 0), "RIGHT_IV_READ": (0x4ad, 0),
                  "DIR_LOOKUP_SNP": (0x153, 0), "LLC_ANY_LOOKUP:FILTER0_ALL_SF": (0x1134, 0x1c0000),
                  "LLC_WRITE_LOOKUP": (0x534, 0x1e20000)}
        for number, (config, config1) in enumerate(counts.values()):
            server.count("uncore_cha_3", 0, config, 600 * (number + 1), config1)
        self.standin(server, "stat", "-a", "-e", "{" + ",".join(counts) + "}", "-o", "out", "--format", "json", "--", "true")
        events = json.loads((self.folder / "out").read_text())["events"]
        self.assertEqual([(event["name"], event["value"] / events[0]["value"], event["status"]) for event in events],
                         [(name, number + 1, "estimated") for number, name in enumerate(counts)])

    def test_a_doubtful_layout_is_a_table(self):
        server, die = self.gold()
        die.send((1, 0), (3, 1), 2000)
        for capid6, readable, words in ((GOLD_CAPID6, 64, "Only root"), (0x0fffffff, 256, "socket 0 has 26"), (0x3ffff, 256, "smaller")):
            server.set_capid6(0, capid6, readable)
            found = self.mesh(server, *ONCE, "--save", "saved")
            self.assertIn(words, found["notes"][0])
            self.assertEqual({(tile["row"], tile["traffic"]["bl"]["left"]) for tile in found["sockets"][0]["tiles"]}, {(None, None)})
        self.assertRegex(self.stallmap("mesh", "--load", "saved").stdout, r"left\*.*\n(.*\n)* +7 +\? +0 +0 +2\.0k +0 ")
        placed = self.stallmap("mesh", "--load", "saved", "--capid6", hex(GOLD_CAPID6)).stdout
        self.assertTrue("2.0k>[" in placed and "smaller" not in placed, placed)

    def test_later_generations(self):
        for model, up, lookups, evictions in (("6A-6", 10, 20, 30), ("8F-8", 10, 20, None), ("AD-1", None, 20, 30)):
            server = uncore.Server(self.folder / model, "GenuineIntel-6-" + model)
            for cha in range(4):
                server.add_pmu(f"uncore_cha_{cha}", pmus.WIDE_CHA)
            for config, count in ((0x3b2, 10), (0x1bc10000ff34, 20), (0x73d, 30)):
                server.count("uncore_cha_2", 0, config, count)
            found = self.mesh(server, *ONCE)
            tile = found["sockets"][0]["tiles"][2]
            self.assertEqual([tile["counts"].get(name) for name in ("UP_BL_READ", "LLC_DATA_READ_LOOKUP", "SF_EVICTION_ALL")],
                             [up, lookups, evictions])
            self.assertEqual((tile["row"], "unverified" in str(found["notes"])), (None, model == "8F-8"))
            (self.folder / "die").write_text("0 2\n1 3")
            self.assertIn("|L  20|", self.standin(server, *ONCE, "--layout-file", "die").stdout)
            (self.folder / "die").write_text("0 2\n1 4")
            self.assertIn("no place for CHA 3", self.standin(server, *ONCE, "--layout-file", "die", status=1).stderr)
            self.assertIn("two memory controllers", self.standin(server, "mesh", "--locate", status=1).stderr)

    def test_it_says_what_is_missing(self):
        server, _ = self.gold()
        pmus.write(server.root, {"proc/sys/kernel/perf_event_paranoid": 2, "sys/devices/system/node/node1/cpulist": 5})
        self.assertRegex(self.standin(server, "mesh", env={"STANDIN_ERRNO": "13"}, status=1).stderr, "EACCES.*paranoid=0.*need less")
        self.assertIn("sub-NUMA", self.standin(server, "mesh", "--locate", status=1).stderr)
        self.assertEqual(len(self.json("mesh", "--layout", "--sysroot", server.root)["sockets"][0]["tiles"]), 30)
        uncore.Server(self.folder / "vm", SKX)
        self.assert_refuses(["mesh", "--sysroot", "vm", "--dry-run"], "no CHA counters", "--latency", "--layout")


if __name__ == "__main__":
    harness.main()
