"""Recording and merging the ranks of a parallel job."""

import json
import os
import re
import socket
import subprocess

import harness
from profiling import ProfileCase, need_timer
from recordings import Recording


class Launchers(ProfileCase):
    def names(self):
        return sorted(path.name for path in self.folder.iterdir())

    def mpirun(self, transport, *arguments):
        need_timer()
        harness.need("mpirun", "orted")
        program = harness.compiled("programs/ranks.c", "-O2", "-g", "-l:libmpi.so.40")
        settings = {"plm": "isolated", "pml": "ob1", "osc": "pt2pt", "mtl": "^ofi,psm,psm2", "btl": f"self,{transport}",
                    "btl_tcp_if_include": "lo", "oob_tcp_if_include": "lo", "mpi_yield_when_idle": "1"}
        # Ranks that yield switch so often that a budget would rest the timer for longer than their phases last.
        done = self.execute("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "4", harness.STALLMAP, *arguments,
                            "--overhead", "unlimited", "--", program, env={f"OMPI_MCA_{name}": value for name, value in settings.items()})
        self.assertEqual(sorted(done.stdout.splitlines()), [f"rank {rank} finished" for rank in range(4)])

    def assert_rank_1_is_slow(self, *files):
        report = self.json("report", *files)
        self.assertEqual([(file["rank"], file["host"]) for file in report["files"]],
                         [(str(rank), socket.gethostname()) for rank in range(4)])
        self.assertEqual(report["warnings"], [])
        halo, grid = self.found(report, "new_halo")["spread"], self.found(report, "grid")["spread"]
        self.assertEqual(halo["most_in"], 1)
        self.assertAlmostEqual(halo["most"] / halo["mean"], 0.32 / 0.14, delta=0.6)
        self.assertLess(grid["most"] / grid["mean"], 1.6)

    def test_open_mpi_over_shared_memory_with_the_default_name(self):
        self.mpirun("vader", "record")
        self.assertEqual(self.names(), [f"stallmap.{rank}.rec" for rank in range(4)])
        self.assert_rank_1_is_slow()

    def test_open_mpi_over_loopback_with_a_plain_name(self):
        self.mpirun("tcp", "run", "-o", "job.rec")
        self.assert_rank_1_is_slow("job.rec")

    def test_names(self):
        step = {"SLURM_PROCID": "7", "SLURM_NTASKS": "8", "SLURM_STEP_NUM_TASKS": "8"}
        for env, pattern, wanted in [
                (step, "a.rec", r"a\.7\.rec"), (step, "a", r"a\.7"), (step, "%h.rec", r"HOST\.7\.rec"),
                (step, "%r-%h-%p%%.rec", r"7-HOST-\d+%\.rec"), ({**step, "SLURM_STEP_NUM_TASKS": "1"}, "a.rec", r"a\.rec"),
                ({**step, "OMPI_COMM_WORLD_RANK": "2", "OMPI_COMM_WORLD_SIZE": "4"}, "a.rec", r"a\.2\.rec"),
                ({"PMI_RANK": "3", "PMI_SIZE": "4"}, "a.rec", r"a\.3\.rec"), ({"PMIX_RANK": "../3"}, "%r.rec", r"0\.rec")]:
            with self.subTest(pattern, env=env):
                self.stallmap("record", "-o", pattern, "true", env=env)
                [name] = self.names()
                (self.folder / name).unlink()
                self.assertRegex(name, "^" + wanted.replace("HOST", re.escape(socket.gethostname())) + "$")


class Merging(harness.Case):
    def job(self, count, name="job", fill=lambda recording, rank: recording.data("grid", 100)):
        for rank in range(count):
            fill(Recording(rank=rank, ranks=count, host=f"node{rank // 2}", seed=rank), rank).save(self.folder / f"{name}.{rank}.rec")

    def test_the_spread(self):
        self.job(4, fill=lambda recording, rank: recording.data("grid", 200).data("halo", [100, 0, 500, 200][rank]))
        rows = {row.pop("object"): row for row in self.json("report", "job.rec", "--by", "rank")["ranks"]}
        self.assertEqual(rows["halo"], {"share": 0.5, "least": 0, "mean": 200, "most": 500, "imbalance": 2.5, "most_in": "rank 2",
                                        "variable": None})
        self.assertEqual((rows["grid"]["least"], rows["grid"]["imbalance"]), (200, 1))
        self.assertRegex(self.stallmap("report", ".", "--by", "rank").stdout, r"rank 2 +node1 +700 +1\.75 .* 71% +halo")
        self.assertIn("rank 2 has 2.5 times the mean at halo", self.stallmap("report", "job.rec").stdout)
        self.job(4)
        self.assertNotIn("uneven", self.stallmap("report", "job.rec").stdout)

    def test_ranks_sampled_at_different_rates_compare_by_time(self):
        for rank, frequency in enumerate([1000, 250]):
            Recording(rank=rank, ranks=2, frequency=frequency).data("halo", 200).save(self.folder / f"job.{rank}.rec")
        self.assertEqual(self.json("report", "job.rec")["objects"][0]["spread"], {"least": 80, "mean": 200, "most": 320, "most_in": 1})

    def test_a_footprint_is_that_of_one_rank(self):
        self.job(16, fill=lambda recording, rank: recording.data([("main", 1)], 400 if rank else 3, size=16384))
        self.assertAlmostEqual(self.json("report", "job.rec")["objects"][0]["footprint_bytes"], 16384, delta=4096)

    def test_missing_and_stale_files_are_pointed_out(self):
        self.job(6)
        (self.folder / "job.4.rec").unlink()
        self.assertIn("1 of the job's 6 ranks has no file here: 4\n", self.stallmap("report", "job.rec").stderr)
        self.assertEqual(self.stallmap("report", "job.3.rec").stderr, "")
        self.job(2)
        self.assertIn("jobs of different sizes", self.stallmap("report", "job.rec").stderr)
        os.utime(Recording().save(self.folder / "job.rec"), (1, 1))
        self.assertIn("job.rec is older than job.0.rec", self.stallmap("report", "job.rec").stderr)
        (self.folder / "empty").mkdir()
        self.assert_refuses(["report", "empty"], "holds no recording")

    def test_a_thousand_recordings_take_no_more_memory_than_ten(self):
        contents = Recording().contended("stats", 100)
        for line in range(1, 51):
            contents.data([("main", line)], 60, size=1 << 24)

        def fill(recording, rank):
            recording.entries[1:], recording.samples = contents.entries[1:], contents.samples
            return recording

        def peak_mib(name):
            command = f"ulimit -n 64; {harness.STALLMAP} report {name}.rec --format json >{name}.json"
            child = subprocess.Popen(["sh", "-c", command], cwd=self.folder,
                                     env={**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0"})
            _, child.returncode, usage = os.wait4(child.pid, 0)
            return usage.ru_maxrss / 1024

        self.job(10, "few", fill)
        self.job(1000, "many", fill)
        self.assertLess(peak_mib("many"), peak_mib("few") + 24)
        report = json.loads((self.folder / "many.json").read_text())
        self.assertEqual((report["samples"]["total"], len(report["objects"]), report["warnings"]), (3_100_000, 51, []))
        self.assertEqual([file["rank"] for file in report["files"]], list(map(str, range(1000))))
        self.assertEqual(report["objects"][1]["spread"], {"least": 60, "mean": 60, "most": 60, "most_in": 0})
        self.assertEqual([advice["kind"] for advice in report["advice"]], ["false-sharing"])


if __name__ == "__main__":
    harness.main()
