"""Drives every window of `top` in tmux, at 80x24 and after a resize."""

import os

import harness
import screens
from top_case import SOFTWARE_EVENTS, TopCase


class Screens(TopCase, screens.Case):
    def start(self, *arguments, before=(), env=None):
        self.launch(*before, harness.STALLMAP, "top", "--interval", 0.1, *arguments, env=env)
        self.expect("Processes")

    def test_a_process_and_its_memory(self):
        subject = self.subject("read")
        self.start()
        self.window(f"/ {' '.join(str(subject.pid))} Enter", "Processes", r"RMA\(K\) +LMA\(K\) +RMA/LMA +CPI +\*CPU%",
                    rf"^ *{subject.pid} subject .* 3\d MiB")
        self.window("i", "Processes, per thousand", r"RPI\(K\) +LPI\(K\)")
        self.window("Enter", f'Nodes of process {subject.pid} "subject"', r"NODE +RPI\(K\)")
        self.window("d", "Data of process", r"\d global_table +struct slot\[4194304\] +read_table subject\.c:\d+")
        self.window("b c", "Call chains of process", r"\d read_table subject\.c:\d+\n +< work subject\.c:\d+")
        self.window("b Enter", "Threads of process", r"LWP NAME.*\n *\d+ worker ")
        self.window("/ w o r k Enter Enter", r'Nodes of thread \d+ "worker"')
        self.window("L", "Memory areas of thread", r"DESC\n *[0-9a-f]+ +32 MiB +(100|9\d)\.\d")
        self.window("Enter", "Area [0-9a-f]+ of thread", r"ADDR +SIZE +NODE", r"MiB +\d+ +\d+\.\d")
        self.window("b d", "Home nodes", r"^ +\d+ +(100|9\d)\.\d")
        self.window("b c", "Call chains of thread .*: area", "read_table")
        self.window("b s", "Memory areas", "not being read again")
        self.press("m")
        self.expect("Memory areas", absent="not being read again")
        self.window("b o", "Cache occupancy of thread", "LLC.OCCUPANCY")
        self.window("p", "Memory bandwidth of thread", r"TOTAL\(MiB/s\)")
        self.window("n", "Nodes", "MEM.ALL +MEM.FREE")
        self.window("Enter", r"Node \d", r"^Memory free +\d", "^Writeback ")
        self.window("?", "Keys and columns", "REMOTE%")
        self.window("Space h", r"Processes \(")
        self.quit()

    def test_counted_events_and_their_chains(self):
        subject = self.subject("fault")
        self.start("-p", subject.pid, "--events", SOFTWARE_EVENTS, "-s", "high")
        self.window("1", "Processes", r"\*RMA\(K\)", r"subject +[1-9]\d*\.0 +0\.0 +inf +\d")
        self.window("c", "Call chains of process .*: cycles", r"take_faults")
        self.window("1", "Call chains of process .*: RMA", r"100\.0 take_faults subject\.c:\d+\n +< work ")

    def test_odd_names_sorting_and_filtering(self):
        for name in b"odd) 1 (\n", b"odd\x1b[2J\xff", "odd日本語".encode(), b"odd%s%n":
            self.subject("sleep", name)
        self.start("-d", "dump")
        self.window("/ O D D Enter", "Processes", r"odd\) 1 \(\\x0a", r"odd\\x1b\[2J\\xff", "odd%s%n", "odd日本語")
        self.press("4 < < < <")
        self.expect(r"\*PROC.*\n.*odd%s%n")
        self.press("-")
        lines = self.expect(r"\*PROC.*\n.*odd日本語").splitlines()
        self.assertEqual(len(lines[2]) + 3, len(lines[3]))  # three of its characters are twice as wide
        self.press("Down Down Enter")
        self.expect(r'^Nodes of process \d+ "odd\) 1')
        for columns, lines in (20, 5), (2, 2), (80, 24):
            self.resize(columns, lines)
        self.window("b Escape", "Processes", "^Enter open")
        self.quit()
        self.assertIn("<-- key KEY_DOWN -->", (self.folder / "dump").read_text())

    def test_a_process_that_ends_while_it_is_shown(self):
        subject = self.subject("read")
        self.start("-p", subject.pid)
        self.press("Enter Enter / w o r k Enter Enter l")
        self.expect("^Memory areas", r"32 MiB +\d")
        self.press("c")
        self.expect("read_table")
        subject.stdin.close()
        self.expect("The process has ended")
        for keys, title in [("b", "Memory areas"), ("d", "Home nodes"), ("b b d", "Data"), ("b c", "Call chains"),
                            ("b o", "Cache occupancy"), ("b b", "Threads")]:
            self.press(keys)
            self.expect(f"^{title}", "The process has ended")
        self.quit()

    def test_a_saved_machine_with_resctrl(self):
        self.start("--sysroot", self.saved_machine())
        self.window("/ 7 Enter", "Processes", r"RESIDENT +NODE0 +NODE5\n +77 .* 8 KiB +6(\.0)? MiB$")
        self.window("n", "Nodes", r"^ +0 +4 GiB +1 GiB .* 0-2$", r"^ +5 +8 GiB +- .* memory only")
        self.window("Enter", "Node 0", "^Memory active +7 MiB", "^Dirty +12 KiB", "^Writeback +34 KiB")
        self.window("h o", "Cache occupancy", r"77 a\) b +- +- +6\.0 ", "mon_groups/web")
        self.window("p", "Memory bandwidth", r"77 a\) b +- +- +0\.0 +- ")

    def test_a_monitoring_group_is_filled(self):
        harness.need("unshare")
        if self.execute("unshare", "--mount", "true", status=None).returncode:
            self.skipTest("this needs a mount namespace, to stand a folder in for resctrl")
        subject = self.subject("read")
        group = self.folder / f"fs/resctrl/mon_groups/stallmap-{subject.pid}"
        group.mkdir(parents=True)
        (group / "tasks").touch()
        self.start("-p", subject.pid, before=["unshare", "--mount", "sh", "-c", 'mount --bind fs /sys/fs && exec "$@"', "sh"])
        self.press("o")
        self.expect("^Cache occupancy")
        self.assertCountEqual((group / "tasks").read_text().split(), os.listdir(f"/proc/{subject.pid}/task"))

    def test_colour(self):
        self.start()
        self.assertIn("\x1b[36m", self.colored())

    def test_no_colour(self):
        self.start(env={"NO_COLOR": 1})
        self.assertNotRegex(self.colored(), r"\x1b\[[\d;]*[34][0-8]m")

    def test_it_ends_without_its_terminal(self):
        self.check_ends_without_its_terminal(harness.STALLMAP, "top", "--interval", 60)

    def test_a_time_limit(self):
        self.launch(harness.STALLMAP, "top", "-t", 0.3)
        self.expect("^status 0")


if __name__ == "__main__":
    harness.main()
