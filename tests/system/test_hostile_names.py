"""A name that looks like markup, a formula or a terminal command stays text in every format and view."""

import csv
import gzip
import io
import json
import re
import shutil

import harness
from profiling import need_timer
from shop import HOSTILE_NAMES, embedded, hostile_files

CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\ud800-\udfff]")


def strings_in(value):
    if isinstance(value, (list, dict)):
        return [text for each in ([*value, *value.values()] if isinstance(value, dict) else value) for text in strings_in(each)]
    return [value] if isinstance(value, str) else []


class Names(harness.Case):
    def check_report(self, files, format, view="object"):
        """Returns the text that a reader of that format gets."""
        done = self.stallmap("report", "--format", format, "--by", view, "-o", "out", "--", *files)
        self.assertNotRegex(done.stderr, CONTROLS)
        raw = (self.folder / "out").read_bytes()
        if format == "pprof":
            self.assertNotRegex(gzip.decompress(raw), rb"\x1b\[|\x1b\]|\xe2\x80\xae")
            return gzip.decompress(raw).decode("latin-1")
        text = raw.decode()
        self.assertNotRegex(text, CONTROLS)
        if format == "text":
            return text
        if format == "csv":
            rows = list(csv.reader(io.StringIO(text)))
            self.assertEqual({len(row) for row in rows}, {len(rows[0])})
            self.assertEqual([cell for cell in strings_in(rows) if re.match(" *[-=+@]", cell)], [])
            return " ".join(strings_in(rows))
        if format == "html":
            self.assertEqual((text.lower().count("</script"), text.count("<!--")), (2, 0))
        strings = " ".join(strings_in(embedded(text) if format == "html" else json.loads(text)))
        self.assertNotRegex(strings, CONTROLS)
        return strings

    def test_every_format_and_view(self):
        views = re.findall(r"\w+", re.search("takes (.*), not", self.stallmap("report", "--by=", status=2).stderr)[1])
        cases = [(format, view) for view in views if view != "or" for format in ("text", "json", "csv")]
        self.assertGreaterEqual(len(cases), 39)
        for name, spelled in HOSTILE_NAMES.items():
            files = hostile_files(self.folder, name)
            for format, view in [*cases, ("html", "line"), ("pprof", "object")]:
                with self.subTest(name=spelled, format=format, view=view):
                    text = self.check_report(files, format, view)
                    if view not in ("latency", "fetch"):
                        self.assertIn(spelled[:5], text)

    def test_a_real_process_symbol_and_file(self):
        need_timer()
        (self.folder / "<").mkdir()
        source, program = "</script>\x1b[31m.c", "=1+1\x1b[2J"
        (self.folder / source).write_text('volatile long counter __asm__("plain");\n'
                                          "int main(void) { for (long i = 0; i < 1L << 26; i++) counter *= 3; } // </script>\x1b[0m\n")
        self.execute("gcc", "-g", "-O1", source, "-o", "program")
        self.execute("objcopy", "--redefine-sym", "plain=-</script>\x1b[5m", "program")
        shutil.move(self.folder / "program", self.folder / program)
        self.assertNotRegex(self.stallmap("run", "--method", "timer", f"./{program}").stderr, CONTROLS)
        self.assertIn(r"'=1+1\x1b[2J", self.check_report([], "csv", "thread"))
        self.assertIn(r"script>\x1b[31m.c", self.check_report([], "text", "code"))
        self.assertIn(r"// </script>\x1b[0m", self.check_report([], "html"))
        for format in "json", "csv", "html", "pprof":
            self.assertIn(r"-</script>\x1b[5m", self.check_report([], format))


harness.main()
