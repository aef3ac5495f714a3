"""What a release offered stays: functions, struct layouts, constants, flags, JSON keys and recordings.

tests/promises/offered.txt lists them. `PROMISE=1` adds what is new to it; nothing is ever taken out."""

import json
import os
import platform
import re

from harness import BUILD, SOURCE, Case, main, need

PROMISES = SOURCE / "tests/promises"
OFFERED = PROMISES / "offered.txt"
RECORDINGS = sorted(PROMISES.glob("version-*.rec"))


def key_paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, path + "[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            if not key.isdigit():
                yield f"{path}.{key}"
                yield from key_paths(item, f"{path}.{key}")


class Offered(Case):
    def assert_kept(self, kind, found):
        lines = set(OFFERED.read_text().splitlines())
        found = {f"{kind} {each}" for each in found}
        if os.environ.get("PROMISE"):
            lines |= found
            OFFERED.write_text("".join(line + "\n" for line in sorted(lines)))
        promised = {line for line in lines if line.startswith(kind + " ")}
        self.assertTrue(promised)
        self.assertEqual(sorted(promised - found), [], "these were released, and are gone")
        return sorted(found - promised)

    def assert_listed(self, kind, found):
        self.assertEqual(self.assert_kept(kind, found), [], "these are new: run this test with PROMISE=1")

    def compile_headers(self, *flags):
        text = "".join(f"#include <stallmap/{header.name}>\n" for header in (SOURCE / "include/stallmap").iterdir())
        self.execute("gcc", f"-I{SOURCE}/include", "-xc", "-c", "-o", "headers.o", *flags, "-", input=text)

    def test_exported_symbols(self):
        for library in "libstallmap", "libstallmap-count":
            table = self.execute("nm", "-D", "--defined-only", BUILD / f"{library}.so").stdout
            self.assert_listed(library, re.findall(r" T (\S+)", table))

    def test_signatures(self):
        self.compile_headers("-aux-info", "functions")
        self.assert_listed("function", re.findall(r"include/stallmap/.*\*/ extern (.*);", (self.folder / "functions").read_text()))

    def test_struct_layouts_and_constants(self):
        need("readelf")
        if platform.architecture()[0] != "64bit":
            self.skipTest("the layouts are those of 64-bit machines")
        self.compile_headers("-g", "-fno-eliminate-unused-debug-types")
        found, outer = [], ""
        for entry in re.split(r"\n(?= <\d+><)", self.execute("readelf", "-wi", "headers.o").stdout):
            name = re.search(r"DW_AT_name .*: (\w+)", entry)
            value = re.search(r"DW_AT_(?:data_member_location|const_value) *: (\S+)", entry)
            if entry.startswith(" <1>"):
                outer = name[1] if name else ""
            elif name and value and name[1].startswith("STALLMAP"):
                found.append(f"{name[1]} {int(value[1], 0)}")
            elif name and value and outer.startswith("stallmap"):
                found.append(f"{outer}.{name[1]} {int(value[1], 0)}")
        self.assert_listed("value", found)

    def test_flags(self):
        commands = re.findall(r"^  (\w+)  ", self.stallmap("--help").stdout, re.M) + ["ibs record", "ibs decode"]
        found = []
        for command in commands:
            text = self.stallmap(*command.split(), "--help").stdout
            options = re.findall(r"^ +(-\S.*?)(?:  |$)", text, re.M)
            found += [f"{command} {flag}" for each in options for flag in re.findall(r"(?<![\w-])--?\w[\w-]*", each)]
        self.assert_listed("flag", found)

    def test_json_keys(self):
        """Some keys appear only on some machines, so a new one is no failure."""
        kept = PROMISES / "version-1.rec"
        views = "object field sharing code thread line node rank sample level latency tlb fetch".split()
        commands = [("report", PROMISES / "version-1-hardware.rec" if index > 8 else kept, "--by", view)
                    for index, view in enumerate(views)]
        commands += [("report", kept, kept), ("diff", kept, PROMISES / "version-1-hardware.rec"), ("encode", "cycles"),
                     ("list", "page-faults"), ("doctor",), ("top", "--batch", "--count", "1", "--interval", "0.1"),
                     ("mesh", "--layout", "--cpu", "GenuineIntel-6-55-7", "--capid6", "0x0ffddfff")]
        found = {path for command in commands for path in key_paths(self.json(*command, status=None), command[0])}
        self.stallmap("stat", "-e", "cycles", "--format", "json", "-o", "stat.json", "--", "true")
        found |= set(key_paths(json.loads((self.folder / "stat.json").read_text()), "stat"))
        self.assert_kept("key", found)


class Recordings(Case):
    def test_the_current_format_has_a_kept_recording(self):
        self.stallmap("record", "--", "true")
        version = int.from_bytes((self.folder / "stallmap.rec").read_bytes()[8:12], "little")
        self.assertIn(PROMISES / f"version-{version}.rec", RECORDINGS)

    def test_each_opens_whole(self):
        """Beside each lies what its own release reported."""
        for recording in RECORDINGS:
            with self.subTest(recording=recording.name):
                report, then = self.json("report", recording), json.loads(recording.with_suffix(".json").read_text())
                self.assertEqual(report["warnings"], [])
                self.assertEqual({
                    "method": report["method"],
                    "samples": report["samples"]["total"],
                    "objects": [[each["name"], each["type"], each["samples"]] for each in report["objects"][:3]],
                    "verdicts": [line["verdict"] for line in report["sharing"]],
                }, then)


if __name__ == "__main__":
    main()
