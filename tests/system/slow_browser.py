"""The HTML report as a browser shows it."""

import re
import subprocess
import unittest
from struct import pack
from urllib.parse import quote

import harness
import made_up
from browser import start_browser
from profiling import need_timer
from recordings import EXACT, GLOBAL, HEAP, NO_ACCESS, READ, STACK, TIMER, WRITE, Recording
from shop import CPU_TIME, HOSTILE_NAMES, SOURCE_TEXT, embedded, hostile_files, mesh, note_source, shop, solver

BOX = "(({x, y, width, height}) => ({x, y, width, height}))(e.getBoundingClientRect())"
RGB = """(pen => (pen.fillStyle = getComputedStyle(e).backgroundColor, pen.fillRect(0, 0, 1, 1), [...pen.getImageData(0, 0, 1, 1).data]))
         (document.createElement("canvas").getContext("2d"))"""
FIGURES = "#tabs a, .rows:has(.minor) :is(th, td:not(:has(> .blank))), .bars :is(b, span), .figures dd"
IN_SIGHT = "e.checkVisibility() && e.getBoundingClientRect().right <= innerWidth && e.textContent"


def setUpModule():
    global browser
    browser = start_browser()
    unittest.addModuleCleanup(browser.close)


class Case(harness.Case):
    def show(self, *arguments):
        self.stallmap("report", "--format", "html", "-o", "report.html", *arguments)
        self.page = self.folder / "report.html"
        browser.screen()
        browser.open(self.page)

    def focused(self, expression="hash"):
        return browser.value(f"document.activeElement.{expression}")

    def search(self, query):
        browser.go("#search/" + quote(query))
        return browser.each("h2")

    def tearDown(self):
        problems, browser.problems = browser.problems, []
        self.assertEqual(problems, [])

    def text(self):
        return browser.value("document.querySelector('main').innerText")

    def rows(self, title):
        """The cells of the table in the card with that title."""
        cards = browser.each(".card", "[e.querySelector('h2').textContent, "
                                      "[...e.querySelectorAll('.rows tbody tr')].map(row => [...row.cells].map(cell => cell.textContent))]")
        return dict(cards)[title]

    def every_page(self):
        for place in [*browser.each("#tabs a", "e.hash"), "#object/0", "#object/1", "#object/2", "#source/0/20", "#stack/up"]:
            browser.go(place)
            yield place

    def assert_narrow_screens_lose_nothing(self):
        wide = {place: browser.each(FIGURES, IN_SIGHT) for place in self.every_page()}
        for width in 760, 360:
            browser.screen(width, 700)
            for place in self.every_page():
                self.assertEqual(browser.each(FIGURES, IN_SIGHT), wide[place], (place, width))
                self.assertLessEqual(browser.value("document.documentElement.scrollWidth"), width, place)

    def assert_every_page_is_whole(self):
        for place in self.every_page():
            self.assertNotRegex(self.text(), r"\b(NaN|undefined|null|Infinity)\b|\[object|^$", place)


class Shop(Case):
    def setUp(self):
        super().setUp()
        (self.folder / "shop.c").write_text(SOURCE_TEXT)
        (self.folder / "mesh.json").write_text(mesh())
        recording = shop(self.folder / "shop.c")
        note_source(recording, self.folder / "shop.c")
        self.show(recording.save(self.folder / "shop.rec"), "mesh.json")

    def test_areas_are_shares_of_the_time_at_data(self):
        [whole] = browser.each(".treemap", BOX)
        areas = {title.split(": ")[0]: box["width"] * box["height"] / whole["width"] / whole["height"]
                 for title, box in browser.each(".patch", f"[e.title, {BOX}]")}
        self.assertEqual({name: round(area, 2) for name, area in areas.items()},
                         {"load:10": 0.56, "stats": 0.22, "table": 0.22})
        self.assertEqual(browser.each(".parts li"), ["90% at data", "10% computing"])
        self.assertIn("Placing .price beside .quantity would touch 1.", self.text())

    def bytes_drawn(self):
        """For each lane, the first byte, size and label of each block that has one."""
        return browser.each(".lane:not(.ruler) > div", "[...e.querySelectorAll('.bytes:has(b)')].map(block => "
                            "[block.offsetLeft, block.offsetWidth].map(pixels => Math.round(pixels * 64 / e.clientWidth)).concat(block.innerText))")

    def test_an_object_has_its_struct_chain_and_source(self):
        browser.go("#object/0")
        self.assertIn("takes 256 bytes, 16 of them in hot fields", self.text())
        self.assertIn("uses 16 of its 256 bytes", self.text())
        self.assertEqual(self.bytes_drawn(), [[[8, 8, "price\n30%"]], [], [], [[8, 8, "quantity\n20%"]]])
        self.assertEqual(self.rows("Across its cache lines")[0], ["30%", "price", "long", "DRAM, 300 cycles", "8", "8"])
        self.assertEqual(browser.each(".chain li"), ["load shop.c:10int line_10;", "main shop.c:90int line_90;"])
        self.assertEqual(browser.each(".listing .marked"), ["30%20int line_20;", "20%21int line_21;"])
        browser.each(".chain a", "e.textContent == 'shop.c:10' && e.click()")
        browser.settle()
        self.assertEqual(browser.each(".target"), ["10int line_10;allocates load:10"])

    def test_the_heat_map_has_low_addresses_at_the_bottom(self):
        browser.go("#object/0")
        cells = sorted((box["x"], -box["y"]) for box in browser.each(".plot .heat", BOX))
        self.assertEqual([height for _, height in cells], sorted(height for _, height in cells))
        browser.each(".plot", "e.focus()")
        browser.press("ArrowLeft")
        self.assertRegex(self.text(), r"8 MiB at 0x7f0000000008, 0.00 s into the run: about 1\d samples")

    def test_a_contended_line_has_a_lane_for_each_thread(self):
        browser.go("#sharing")
        self.assertEqual(self.bytes_drawn(), [[[0, 8, ".hits\nwrite"]], [[8, 8, ".misses\nwrite"]]])
        self.assertEqual([cell[-1] for cell in browser.each(".matrix td:not(.muted)")], ["·", "f", "f", "·"])

    def test_nodes_hardware_and_mesh(self):
        browser.go("#node")
        self.assertEqual(browser.each(".matrix td:not(.muted)"), ["20%", "50%", "·", "·", "·", "·"])
        browser.go("#hardware")
        self.assertIn(["71%", "DRAM", "98%", "300", "load:10"], self.rows("Where the data came from"))
        browser.go("#mesh")
        controller, _, left, right = browser.each(".tile rect", BOX)
        down, across = browser.each(".die path", BOX)
        self.assertEqual(browser.each(".die .count"), ["9K", "4K"])
        self.assertTrue(controller["y"] < down["y"] < left["y"] and left["x"] < across["x"] < right["x"])

    def test_the_keyboard_reaches_everything(self):
        for _ in range(20):
            if not browser.value("document.activeElement.matches('.patch')"):
                browser.press("Tab")
        self.assertEqual(self.focused(), "#object/0")
        browser.press("ArrowRight")
        self.assertIn(self.focused(), ["#object/1", "#object/2"])
        browser.press("ArrowLeft", "Enter")
        self.assertEqual(browser.each("h1"), ["load:10"])
        browser.press("]")
        self.assertEqual(browser.each("h1"), ["stats"])
        browser.press("Escape")
        browser.each(".rows a", "e.hash == '#object/0' && e.focus()")
        browser.press("ArrowDown")
        self.assertEqual(self.focused(), "#object/1")
        browser.press("4")
        self.assertEqual(browser.each("[aria-current=page]"), ["Code"])

    def test_sorting_puts_what_was_not_measured_last(self):
        browser.each("th button", "e.textContent == 'Latency' && e.focus()")
        for expected in ["load:10", "table", "stats"], ["table", "load:10", "stats"]:
            browser.press("Enter")
            self.assertEqual(browser.each(".rows td:nth-child(2) a"), expected)

    def test_search_finds_data_by_its_fields(self):
        browser.press("/", *"QUANT")
        self.assertEqual(self.rows("Fields"), [["20%", "quantity", "load:10", "long", "200"]])
        browser.press("(")
        self.assertIn("Nothing found", self.text())
        browser.press("Escape")
        self.assertIn("Time by data", self.text())

    def test_search_finds_cold_fields_and_fields_after_their_struct(self):
        for query, field in ("note", ["cold", "note"]), ("order.price", ["30%", "price"]), ("order->id", ["cold", "id"]):
            self.search(query)
            self.assertEqual([row[:2] for row in self.rows("Fields")], [field])
        self.assertEqual(self.search("stats.price"), ["Nothing found"])

    def test_search_finds_a_thread_by_its_number(self):
        self.assertEqual(self.search("thread 101"), ["On contended lines", "Threads"])
        self.assertEqual([row[1] for row in self.rows("Threads")], ["101"])
        self.assertEqual(self.search("thread 10"), ["Nothing found"])

    def test_a_search_is_one_step_in_the_history_and_survives_a_reload(self):
        def shown():
            return browser.value("location.hash"), browser.each("#search", "e.value")[0], browser.each("h2")[0]

        browser.go("#code")
        browser.press("/", *"shop.c:2 r")
        searching = "#search/shop.c%3A2%20r", "shop.c:2 r", "Data"
        self.assertEqual(shown(), searching)
        browser.press("Enter", "Enter")
        self.assertEqual(browser.each("h1"), ["load:10"])
        browser.back()
        self.assertEqual(shown(), searching)
        browser.reload()
        self.assertEqual(shown(), searching)
        browser.back()
        self.assertEqual(shown(), ("#code", "", "Code"))
        browser.press("/", "x", "Backspace")
        self.assertEqual(shown(), ("#code", "", "Code"))

    def test_a_link_to_nothing_says_so(self):
        for place, why in [("#object/3", "no object “3”"), ("#object/", "no object"), ("#object/length", "no object"),
                           ("#source/7/1", "no source file"), ("#constructor", "no page “constructor”"), ("#%E0", "no page"),
                           ("#rank", "one file"), ("#source/0/35", "Line 35 is not in this report")]:
            browser.go(place)
            self.assertIn(why, self.text(), place)
            self.assertNotIn("Time by data", self.text(), place)

    def test_the_focus_stays_in_the_treemap_when_it_is_resized(self):
        browser.each(".patch", "e.hash == '#object/1' && e.focus()")
        browser.screen(700)
        self.assertEqual((self.focused("className.split(' ')[0]"), self.focused()), ("patch", "#object/1"))

    def test_local_and_remote_differ_in_colour(self):
        browser.go("#node")
        for theme in "light", "dark":
            browser.screen(theme=theme)
            local, remote = browser.each(".matrix .heat", RGB)
            self.assertTrue(local[2] > local[0] and remote[0] > remote[2], (local, remote))

    def test_the_theme_follows_the_system_until_it_is_switched(self):
        def is_dark():
            return browser.value("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")

        self.assertFalse(is_dark())
        browser.screen(theme="dark")
        self.assertTrue(is_dark())
        browser.press("t")
        self.assertFalse(is_dark())
        browser.reload()
        self.assertFalse(is_dark())
        browser.press("t")
        browser.screen(theme="light")
        self.assertFalse(is_dark())

    def test_narrow_screens_lose_nothing(self):
        self.assert_narrow_screens_lose_nothing()


class ManyRows(Case):
    def setUp(self):
        super().setUp()
        made = Recording()
        for n in range(120):
            made.data(f"global{n}", 130 - n, reader=f"reader{n}")
        for n in range(10):
            made.contended(f"shared{n}", 200)
        self.show(made.save(self.folder / "many.rec"))

    def test_back_and_reload_return_to_the_same_row(self):
        def place():
            return browser.value("Math.round(scrollY)"), self.rows("Data"), self.focused()

        browser.activate("th button", "Data")
        browser.activate(".card .more")
        browser.each(".rows a", "e.textContent == 'global50' && e.focus()")
        browser.settle()
        before = place()
        self.assertEqual((len(before[1]), before[0] > 1500), (60, True))
        browser.press("Enter")
        self.assertEqual((browser.each("h1"), browser.value("scrollY")), (["global50"], 0))
        browser.back()
        self.assertEqual(place(), before)
        browser.reload()
        self.assertEqual(place(), before)
        browser.activate("#tabs a", "Data")
        self.assertEqual((browser.value("scrollY"), len(self.rows("Data"))), (0, 15))

    def test_show_more_passes_the_focus_to_what_it_shows(self):
        browser.go("#code")
        for first_new in 25, 100:
            browser.activate(".card .more")
            self.assertEqual(self.focused("closest('tr').sectionRowIndex"), first_new)
        browser.go("#sharing")
        browser.activate("main > .more")
        self.assertEqual(browser.each(".card", "e == document.activeElement").index(True), 8)
        browser.activate(".card a")
        browser.back()
        self.assertEqual(len(browser.each(".lanes")), 10)


class Solver(Case):
    def setUp(self):
        super().setUp()
        self.show(solver().save(self.folder / "solver.rec"))

    def flames(self):
        """Each row's names, with their part of the width in percent."""
        [whole], rows = browser.each(".flames", BOX), {}
        for title, box in browser.each(".flame", f"[e.title, {BOX}]"):
            rows.setdefault(box["y"], {})[title.rpartition(": ")[0]] = round(100 * box["width"] / whole["width"])
        return list(rows.values())

    def test_every_figure_is_of_all_cpu_time(self):
        self.assertEqual(browser.each(".parts li"), ["40% at data", "30% page faults", "25% computing", "5% spinning"])
        self.assertEqual(browser.each(".rows tbody tr", "[e.cells[0], e.querySelector('a'), e.cells[2]].map(cell => cell.textContent)"),
                         [["40%", "2 scratch arrays of hourglass()", "2×8 MiB"], ["30%", "mesh->{x, y}", "2×8 MiB"]])
        browser.activate(".findings a")
        self.assertEqual(browser.each(".figures > div", "[...e.querySelectorAll('dd')].map(each => each.textContent)"),
                         [["40%", "10% waiting at it, 30% in the kernel for its pages"], ["2×8 MiB", "2 objects"],
                          ["2,000", "100% for pages that it had before"]])
        browser.activate(".rows a", "dvdx")
        self.assertEqual((browser.each(".figures dd")[0], self.rows("Accessed by")[0][0]), ("20%", "5%"))
        browser.go("#code")
        self.assertEqual([row[0] for row in self.rows("Code")], ["40%", "20%", "10%"])
        self.assertIn("leave out the 30% of time that is in the kernel", self.text())
        browser.go("#faults")
        self.assertEqual([row[0] for row in self.rows("Page faults")], ["2K"])

    def test_the_flame_graph_ends_in_data(self):
        browser.go("#stack")
        self.assertEqual(self.flames()[:3], [{"all": 100}, {"main": 100}, {"step": 80, "first": 15, "second": 5}])
        browser.activate(".flame", "first")
        self.assertEqual(self.flames()[2:], [{"first": 100}, {"total": 100}, {"mesh->{x, y}": 100}, {"mesh->x": 100}])
        browser.press("ArrowDown", "ArrowDown", "ArrowDown", "Enter")
        browser.activate(".readout a")
        self.assertEqual(browser.each("h1"), ["mesh->x"])
        self.assertEqual(self.flames(), [{"mesh->x": 100}, {"total": 100}, {"first": 75, "second": 25}, {"main": 25}])
        browser.back()
        self.assertEqual(self.flames()[2], {"first": 100})

    def test_search_finds_data_by_its_declared_type_and_its_variable(self):
        for query, variables in ("vector", ["mesh->x", "mesh->y"]), ("mesh.y", ["mesh->y"]):
            self.search(query)
            self.assertEqual(browser.each(".card:first-child td:nth-child(2) > a"), variables)

    def test_the_inverse_begins_with_data(self):
        browser.go("#stack/up")
        self.assertEqual(self.flames()[1:3], [{"2 scratch arrays of hourglass()": 57, "mesh->{x, y}": 43},
                                              {"dvdx": 29, "dvdy": 29, "mesh->x": 29, "mesh->y": 14}])


class SameFigures(Case):
    """The text and the page, on figures that lie where a rounding changes."""

    def test_shares_and_sizes(self):
        cases = [(2500, 1280, "13%", "1.3 KiB"), (2499, 1023, "12%", "1023 B"), (2900, 10752, "15%", "11 KiB"),
                 (1990, 10189, "10%", "10 KiB"), (1090, 1331, "5%", "1.3 KiB"), (500, 2560 << 10, "3%", "2.5 MiB"),
                 (190, 64, "1%", "64 B"), (189, 64, "0.9%", "64 B"), (50, 64, "0.3%", "64 B"), (10, 64, "0.1%", "64 B"),
                 (9, 64, "<0.1%", "64 B")]
        made = Recording()
        for samples, size, *_ in cases:
            made.data(f"with{samples}", samples, size=size)
        made.other(20000 - made.samples).save(self.folder / "stallmap.rec", seconds=20.25)
        expected = {f"with{samples}": (share, size) for samples, _, share, size in cases}
        text = self.stallmap("report", "--top", 20).stdout
        self.assertEqual({name: (share, size) for share, name, size in re.findall(r"(\S+%)  (with\d+)  global +(\S+ \w*B)", text)}, expected)
        self.show()
        rows = browser.each(".rows:has(.chip) tbody tr", "[e.querySelector('a'), e.cells[0], e.cells[2]].map(cell => cell.textContent)")
        self.assertEqual({name: (share, size) for name, share, size in rows}, expected)
        for output in text, self.text():
            self.assertRegex(output, r"(?s)(?=.*CPU time 20\.3 s)(?=.*20\.3 s(,| elapsed))(?=.*20,000 samples)")

    def test_a_share_just_below_a_half_is_rounded_once(self):
        made = Recording()
        timer, table, code = made.define(15, TIMER, CPU_TIME, None, 1), made.define(8, GLOBAL, 1, "table"), made.code("work")
        for finding, held, weight in (EXACT, table, 124_999_990), (NO_ACCESS, 0, 875_000_010):
            made.add(9, 1_000_000, 1, 1, code, finding, 0, READ, 8, 0, 0, 0, 4096, 0, 8, held, 0, 0, 0, 0, timer, weight)
        made.save(self.folder / "stallmap.rec", seconds=1)
        self.assertIn("88% computing, 12% at data", self.stallmap("report").stdout)
        self.show()
        self.assertEqual(browser.each(".parts li"), ["88% computing", "12% at data"])

    def test_means_and_ratios(self):
        files = [Recording(rank=rank, ranks=2).data("table", samples).data("rare", 2 + rank).data("even", 12 + rank).save(self.folder / f"{rank}.rec")
                 for rank, samples in enumerate([90, 70])]
        expected = [["70", "80", "90", "1.13"], ["12", "13", "13", "1.04"], ["2", "2.5", "3", "1.20"]]
        text = self.stallmap("report", "--by", "rank", *files).stdout
        self.assertEqual([line.split()[1:5] for line in text.splitlines() if re.match(r" *\d+%", line)], expected)
        self.show("--by", "rank", *files)
        self.assertEqual([row[3:7] for row in self.rows("Spread of each object")], expected)


class RealProgram(Case):
    """Figures differ in each run, so the page is compared with the other reports of the same recording."""

    def test_owners(self):
        need_timer()
        summary = self.stallmap("run", "--method", "timer", "--top", 20, "-o", "owners.rec", harness.compiled("workloads/owners.cc")).stderr
        self.show("owners.rec")
        # Its seven arrays make at least three rows, however they are grouped. Equal rows may come in either order.
        shares = [share.lstrip("~") for share in browser.each(".rows:has(.chip) tbody tr", "e.cells[0].textContent")]
        self.assertEqual(re.findall(r"(?m)^(?=.{4}%  )[ ~]*(\S+)", summary)[:3], [shares[0], shares[1], shares[2]])
        # slow_variables.py judges which variables are named.
        hottest = self.json("report", "owners.rec")["objects"][:7]
        named = {f"#object/{index}": each for index, each in enumerate(hottest) if each["variable"]}
        self.assertTrue(named)
        for link, each in named.items():
            for query in [each["variable"].replace("->", "."), *re.findall("vector", each["variable_type"] or "")[:1]]:
                self.search(query)
                self.assertIn(link, browser.each(".card:first-child td:nth-child(2) > a", "e.hash"), query)
        self.assert_every_page_is_whole()
        self.assert_narrow_screens_lose_nothing()

    def test_what_try_measured(self):
        need_timer()
        # It stops as soon as the verdict is clear. A short budget could end before any ratio on a busy machine.
        self.stallmap("try", "--only", "keep", "--budget", 60, "--format", "html", "-o", "try.html", "--",
                      harness.compiled("workloads/refault.c"), env={"SCALE": "5"})
        page = (self.folder / "try.html").read_text()
        measured = embedded(page)["tried"]["experiments"][0]
        # A busy machine can leave any verdict, and only a gain is drawn in full. slow_try.py judges verdicts.
        (self.folder / "try.html").write_text(page.replace(f'"verdict":"{measured["verdict"]}"', '"verdict":"faster"', 1))
        browser.screen()
        browser.open(self.folder / "try.html")
        self.assertIn(f"{measured['ratio']:.2f}×", browser.each(".gain .cost b"))
        browser.activate(".gain h3 a")
        self.assertIn("faster", "".join(row[1] for row in self.rows("Remedies tried")))
        self.assertIn("Page faults", self.text())
        self.assert_narrow_screens_lose_nothing()


class Inputs(Case):
    def test_hostile_names_stay_text(self):
        name, spelled = "".join(HOSTILE_NAMES), "".join(HOSTILE_NAMES.values())
        (self.folder / "mesh.json").write_text(mesh(name))
        self.show("--by", "line", "mesh.json", *hostile_files(self.folder, name))
        self.assertEqual(browser.each("[aria-current=page]"), ["Cache lines"])
        for place in self.every_page():
            self.assertIn(spelled[:50], browser.each("main")[0], place)
            self.assertEqual(browser.each("img, main script"), [])
        self.show(solver(lambda plain: name + plain).save(self.folder / "solver.rec"))
        for place in "#data", "#group/0", "#group/1", "#faults", "#stack", "#stack/up", "#search/" + quote("<img"):
            browser.go(place)
            self.assertIn("<img src=x", browser.each("main")[0], place)
            self.assertEqual(browser.each("img, main script"), [])

    def test_ranks(self):
        self.show("--by", "rank", *(shop(rank=rank, orders=100 + 800 * (rank == 2)).save(self.folder / f"{rank}.rec") for rank in range(4)))
        self.assertEqual(self.rows("Spread of each object")[0][1:], ["load:10", "", "100", "300", "900", "3.00", "rank 2"])
        browser.go("#data")
        self.assertIn("rank 2 has 3.0 times the mean at load:10", self.text())

    def test_objects_of_one_name_are_links_in_code_and_threads(self):
        made = Recording()
        for thread, module in (1, "first.so"), (2, "second.so"):
            table, code = made.define(8, GLOBAL, 1, "table", module), made.code(f"read{thread}")
            for _ in range(30 // thread):
                made.sample(code, EXACT, thread, READ, thread << 20, 0, 8, table)
        self.show(made.save(self.folder / "twins.rec"))
        for place in "#code", "#thread":
            browser.go(place)
            self.assertEqual(browser.each(".rows a", "e.hash"), ["#object/0", "#object/1"])

    def test_search_finds_names_as_they_are_shown(self):
        name = "std::map<" + "long, " * 9 + "int>::find"
        self.show(Recording().data("", 9, kind=STACK, reader=name).other(5).contended("stats", 8).save(self.folder / "names.rec"))
        for shown in browser.each(".rows a")[0], browser.each(".rows .code")[0]:
            self.assertRegex(shown, r"\(thread 100\)|map<…>::find prog.c:1")
            self.search(shown)
            self.assertEqual(browser.each(".card:first-child td:nth-child(2) > a", "e.hash"), ["#object/0"])

    def test_a_flexible_array_has_no_size(self):
        made = Recording()
        long = made.define(6, 0, "long", 8)
        members = [("count", long, 0), ("items", made.define(6, 3, "long[]", 0, long), 8)]
        variable = made.define(7, None, made.define(6, 1, "struct list", 8, 0, members))
        made.sample(made.code("f"), EXACT, 1, READ, 4128, 32, 4096, made.define(8, HEAP, 1, None, None, 0, [("list", "a.c", 1)]), variable)
        self.show(made.save(self.folder / "list.rec"))
        browser.go("#object/0")
        self.assertEqual(self.rows("Across its cache lines")[0], ["100%", "items", "long[]", "8", "any"])

    def test_a_view_that_was_asked_for_and_is_absent(self):
        self.show("--by", "node", Recording().data("table", 9).save(self.folder / "one-node"))
        self.assertIn("no view “Nodes”", self.text())

    def test_sparse_and_imported_files(self):
        for name, run in ("ibs", made_up.ibs_run()), ("timer", made_up.timer_run()):
            (self.folder / name).write_bytes(run.as_file())
        for file in "ibs", "timer", Recording().save(self.folder / "empty"), Recording().other(9).save(self.folder / "no-data"):
            self.show(file)
            self.assert_every_page_is_whole()

    def test_ten_million_samples_of_many_objects_take_under_5_mib(self):
        harness.need("zstd")
        made, template = Recording(), "engine::detail::table<" + "std::pair<long, std::string>, " * 8
        codes = [made.define(5, "prog", n, "mov (%rax), %rbx", [(f"{template}>::find{n}", f"/src/part{n % 50}.cc", n + 1)]) for n in range(3000)]
        for n in range(12000):
            made.define(8, HEAP, 1, None, None, 0, [(f"make{n}", "/src/make.cc", n + 1), *[(f"{template}>::grow", "/src/table.h", 9)] * 2])
        definitions, made.entries = made.entries, []
        for n in range(12000):
            for use in range(32 if n < 250 else 1):
                made.sample(codes[(n + use * 90) % 3000], EXACT, 1 + use % 2, WRITE if n % 2 else READ,
                            (n + 1 << 24) + (use * 8 % 64 if n % 2 else use << 12), 0, 0, n + 1)
        (self.folder / "block").write_bytes(b"".join(made.entries))
        block, repeats = subprocess.check_output(["zstd", "-c", self.folder / "block"]), 10_000_000 // made.samples + 1
        made.entries = definitions
        with made.save(self.folder / "stallmap.rec").open("ab") as file:
            file.write((pack("<I", len(block)) + block) * repeats)
        self.show()
        self.assertLess(self.page.stat().st_size, 5 << 20)
        self.assertIn(f"{made.samples * repeats:,}", self.text())
        self.assertRegex(self.text(), r"holds the top [\d,]+ of 12,000 objects")
        self.assert_every_page_is_whole()


harness.main()
