"""record -p and -a, --delay and --duration, and binaries that are not where they were."""

import os
import re
import shutil
import signal
import threading
import time
from pathlib import Path

from debuginfod import serve
from harness import STALLMAP, alone, compiled, main
from profiling import matching, need_perf_events, need_two_cpus, share
from services import ORDINARY_USER, ServiceCase, need_namespaces, open_files, service, wait_until


def like(report, pattern):
    return [each for each in report["objects"] if re.fullmatch(pattern, each["name"])]


class Process(ServiceCase):
    def test_what_was_there_and_what_comes_later(self):
        self.become_ordinary_user()
        server = self.start()
        recorder = self.attach("-p", server.pid)
        self.ask(server, "orders", "thread", "large", "moved", "memfd cache")
        report = self.detach(recorder)
        for name in r"struct order in \[anonymous]", "own_table", r"\[80 MiB at 0x\w+]", r"\[anonymous]", "memfd:cache":
            self.assertGreater(sum(each["share"] for each in like(report, name)), 0.08, name + self.brief(report))
        self.assertEqual(like(report, "struct order.*")[0]["fields"][0]["name"], "price")
        self.assertIn("latecomer", [thread["name"] for thread in self.json("report", "--by", "thread")["threads"]])
        self.assert_notes(report, "already running", "no allocation sites")

    @alone
    def test_a_worker_that_was_there_shares_one_object(self):
        need_two_cpus()
        server = self.start()
        self.ask(server, "global")
        recorder = self.attach("-p", server.pid)
        self.ask(server, "share", "share")
        report = self.detach(recorder)
        self.assertEqual(len(matching(report, "[shared memory]")), 1, self.brief(report))
        accesses = self.assert_sharing(report, "false", "offset", [0, 8])
        self.assertEqual(len({access["pid"] for access in accesses}), 2)
        self.assertTrue(0.6 < report["user_seconds"] + report["system_seconds"] < 1.06, report["user_seconds"])

    def test_detaching_leaves_no_trace(self):
        server = self.start()

        def state():
            proc = Path(f"/proc/{server.pid}")
            status = re.findall(r"^(?:Sig[PBIC]|TracerPid|Threads|Cpus_allowed).*", (proc / "status").read_text(), re.M)
            return self.ask(server, "registers"), status, (proc / "maps").read_text(), os.listdir(proc / "fd")

        self.ask(server, "global")
        before = state()
        for how in signal.SIGINT, signal.SIGKILL:
            recorder = self.attach("-p", server.pid)
            print("share", file=server.stdin, flush=True)
            time.sleep(0.12)
            recorder.send_signal(how)
            recorder.wait()
            self.assertEqual(server.stdout.readline(), "0\n")
            self.assertEqual(state(), before)

    def test_recording_ends_with_the_process(self):
        server = self.start()
        recorder = self.attach("-p", server.pid)
        self.ask(server, "global")
        server.stdin.close()
        self.assertGreater(share(self.finish(recorder), "own_table"), 0.5)

    def test_refusals_name_the_cause(self):
        self.assert_refuses(["record", "-p", 2**22 + 1], "no process")
        self.assert_refuses(["record", "--method", "signal", "-p", os.getpid()], "needs the tracker")
        if ORDINARY_USER:
            self.become_ordinary_user()
            self.assertIn("another user's", self.execute(*self.user, self.tool, "record", "-p", os.getpid(), status=1).stderr)
        self.assertFalse((self.folder / "stallmap.rec").exists())


@alone
class Machine(ServiceCase):
    def test_unrelated_processes_share_one_object(self):
        # In a pid namespace, as in a container, so that whatever else runs here is left alone.
        need_two_cpus()
        need_namespaces("--pid", "--fork", "--mount-proc")
        need_perf_events(whole_cpu=True)
        script = f"""touch said; mkfifo first second
            {service()} <first >>said & {service("-DGLOBAL=other_table")} <second >>said &
            exec 3>first 4>second
            echo map counters >&3; echo map counters >&4
            until [ $(grep -c '^0' said) = 2 ]; do sleep 0.01; done; rm counters
            {STALLMAP} record -a --method timer 3>&- 4>&- & recorder=$!
            until [ $(cat stallmap.rec | wc -c) -gt 12 ]; do sleep 0.01; done
            printf 'count 0\\norders\\n' >&3; printf 'count 1\\nglobal\\n' >&4
            until [ $(grep -c '^0' said) = 6 ]; do sleep 0.05; done
            kill $recorder; wait $recorder"""
        self.execute("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script,
                     timeout=60)
        report = self.json("report")
        self.assertEqual(len(matching(report, str(self.folder / "counters"))), 1, self.brief(report))
        self.assertEqual({access["offset"] for access in report["sharing"][0]["accesses"]}, {0, 8})
        for name in "other_table", 'struct order in [anonymous] of "service"':
            self.assertGreater(share(report, name), 0.05, self.brief(report))


class Window(ServiceCase):
    def test_delay_and_duration(self):
        for method in "timer", "signal", "attached":
            with self.subTest(method=method):
                # Each phase takes under a tenth of the time that it has.
                window = "--delay", 2, "--duration", 2
                if method == "attached":
                    server = self.start()
                    recorder = self.attach(*window, "-p", server.pid)
                else:
                    recorder = server = self.start(STALLMAP, "record", "--method", method, *window, service())
                latest_start = time.monotonic()
                self.ask(server, "memfd early")
                time.sleep(max(0, latest_start + 2.1 - time.monotonic()))
                self.ask(server, "global")
                wait_until(lambda: not self.stallmap("report").stderr)
                self.ask(server, "memfd late")
                report = self.finish(recorder)
                self.assertFalse(matching(report, "memfd:late") + matching(report, "memfd:early"))
                self.assertGreater(share(report, "own_table"), 0.6)
                self.assertLess(report["user_seconds"], 0.2)


class Binaries(ServiceCase):
    def assert_own_names(self, pid, server):
        recorder = self.attach("-p", pid)
        self.ask(server, "global")
        self.assertEqual(self.detach(recorder)["objects"][0]["name"], "own_table")

    def test_deleted_and_rebuilt(self):
        self.become_ordinary_user()
        server = self.start()
        (self.folder / "service").unlink()
        self.assert_own_names(server.pid, server)
        shutil.copy(service("-DGLOBAL=other_table"), self.folder)
        self.assert_own_names(server.pid, server)

    def test_another_mount_namespace(self):
        need_namespaces("-rm")
        (self.folder / "mounted").mkdir()
        shutil.copy(service("-DGLOBAL=other_table"), self.folder / "mounted")
        command = "unshare", "-rm", "sh", "-c", f"mount -t tmpfs none mounted && cp {service()} mounted && exec mounted/service"
        server = self.start(*command)
        self.assert_own_names(server.pid, server)
        report = self.profile(*command, input="global\n")
        self.assertTrue(matching(report, "own_table") or "service has no names" in str(report["notes"]), self.brief(report))
        self.assertFalse(matching(report, "other_table"))

    def test_a_slow_download_loses_nothing(self):
        program = shutil.copy(compiled("programs/busy.c"), self.folder)
        finished = threading.Event()
        url = serve(self, program, lambda: finished.wait(60))
        recorder = self.spawn("env", f"DEBUGINFOD_URLS={url}", f"DEBUGINFOD_CACHE_PATH={self.folder}/cache",
                              STALLMAP, "record", "--method=timer", program, 0.3, "allocate", 300000)
        self.assertEqual(recorder.stdout.readline(), "finished\n")
        finished.set()
        report = self.finish(recorder)
        self.assertEqual(self.found(report, "table")["code"][0]["function"], "probe")
        self.assertEqual(report["samples"]["lost"], 0)
        self.assertNotIn("fell behind", " ".join(report["notes"]))

    def test_binaries_are_let_go_and_read_again(self):
        shutil.copy(service(), self.folder)
        shell = self.spawn(STALLMAP, "record", "sh")

        def holds_service():
            return str(self.folder / "service") in open_files(shell.pid)

        os.mkfifo(self.folder / "go")
        print("printf 'orders\\nglobal\\n' | cat - go | ./service", file=shell.stdin, flush=True)
        wait_until(holds_service)
        (self.folder / "go").write_text("")
        wait_until(lambda: not holds_service())
        print("printf 'orders\\nglobal\\n' | ./service", file=shell.stdin, flush=True)
        report = self.finish(shell)
        table, orders = self.found(report, "own_table"), self.found(report, "main")
        self.assertGreater(min(table["share"], orders["share"], orders["fields"][0]["share"]), 0.33, self.brief(report))
        self.assertEqual([field["name"] for field in orders["fields"]].count("price"), 1)


if __name__ == "__main__":
    main()
