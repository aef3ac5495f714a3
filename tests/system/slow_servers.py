"""Real servers under load, launched and attached, as an ordinary user."""

from harness import main
from profiling import matching
from servers import Postgres, Redis
from services import ServiceCase


class Servers(ServiceCase):
    def reports(self, kind):
        """Of the launched server, and of a second recorder that attaches to it."""
        self.become_ordinary_user()
        server = kind(self.folder)
        if not server.installed():
            self.skipTest(f"{server.name} is not installed")
        # It takes an instruction some ten samples to be seen in a followed block.
        with server.running([self.tool, "record", "--method=timer", "-F", 8009, "-o", "launched.rec", "--"]):
            recorder = self.attach("-F", 2003, "-p", server.pid)
            self.assertGreater(server.throughput(1), 0)
            attached = self.detach(recorder)
        self.assertNotRegex(server.log.read_text(), "ERROR|FATAL|PANIC|BUG REPORT")
        launched = self.json("report", "launched.rec")
        for report in launched, attached:
            self.assertGreater(report["samples"]["with_address"], 0.3 * report["samples"]["total"], self.brief(report))
        self.assertGreater(launched["samples"]["named"], 0.7 * launched["samples"]["with_address"], self.brief(launched))
        return launched, attached

    def test_redis(self):
        launched, _ = self.reports(Redis)
        self.assertTrue(matching(launched, "dictAddRaw") or matching(launched, "dbAdd"), self.brief(launched))

    def test_the_buffers_of_postgres_are_one_object(self):
        launched, attached = self.reports(Postgres)
        mapped = [each for each in launched["objects"] if each["site"] and each["site"][0]["function"] == "PGSharedMemoryCreate"]
        self.assertEqual(len(mapped), 1, self.brief(launched))
        self.assertEqual(len(matching(attached, "[shared memory]")), 1, self.brief(attached))


if __name__ == "__main__":
    main()
