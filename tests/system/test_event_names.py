"""The syntax of event names, the built-in tables, and what is said about bad names and catalogues."""

import csv
import io
import json
import re

import harness
import pmus

SKX = "GenuineIntel-6-55-4"
NAMES = ("flops", "taken-branches", "local-dram", "remote-dram", "mem-loads", "mem-stores")
AVX2, AVX512 = "3c7+4c7*2+18c7*4+20c7*8", "3c7+4c7*2+18c7*4+60c7*8+80c7*16"
SANDY = "a110+1010*2+4010*4+211*4+111*8"
# A CPU, then a cell for each name: config[/config1][*weight], summed with +.
PLATFORMS = f"""
    GenuineIntel-6-8-3    c1 c9 - - - -
    GenuineIntel-15-4-1   - - - - - -
    GenuineIntel-6-17-6   fec1 cc4 - - - -
    GenuineIntel-6-1C-2   - cc4 - - - -
    GenuineIntel-6-1A-5   510 4088 1b7/4011 1b7/2011 100b/3 -
    GenuineIntel-6-2E-6   510 4088 1b7/4011 1b7/2011 100b/3 -
    GenuineIntel-6-2C-2   510 4088 1bb/5011 1b7/2011 100b/3 -
    GenuineIntel-6-2F-2   510 4088 1bb/4011 1b7/2011 100b/3 -
    GenuineIntel-6-2D-7   {SANDY} 20c4 1bb/600400001 1b7/67f800001 1cd/3 2cd
    GenuineIntel-6-3E-4   {SANDY} 20c4 1bb/600400001 1b7/67f800001 1cd/3 2cd
    GenuineIntel-6-3F-2   - 20c4 1bb/600400001 1b7/63f800001 1cd/3 82d0
    GenuineIntel-6-4F-1   {AVX2} 20c4 1bb/604000001 1b7/63bc00001 1cd/3 82d0
    GenuineIntel-6-9E-9   {AVX2} 20c4 - - 1cd/3 82d0
    GenuineIntel-6-55-4   {AVX512} 20c4 1bb/604000001 1b7/63b800001 1cd/3 82d0
    GenuineIntel-6-55-7   {AVX512} 20c4 1bb/604000001 1b7/63b800001 1cd/3 82d0
    GenuineIntel-6-6C-1   {AVX512} 20c4 1bb/104000001 1b7/738000001 1cd/3 82d0
    GenuineIntel-6-8F-8   {AVX512} 20c4 12b/104000001 12a/738000001 1cd/3 2cd
    GenuineIntel-6-CF-2   {AVX512} 20c4 12b/104000001 12a/738000001 1cd/3 2cd
    GenuineIntel-6-AD-1   {AVX512} 20c4 12b/104000001 12a/738000001 1cd/3 2cd
    GenuineIntel-6-97-2   {AVX2} 20c4+c0c4 - - 1cd/3+5d0/3 2cd+6d0
    GenuineIntel-6-AA-4   {AVX2}+3c8 20c4+c0c4 - - 1cd/3+5d0/3 2cd+6d0
    GenuineIntel-6-CC-2   {AVX2}+3c8 fbc4+fbc4 - - 1cd/3+5d0/3 2cd+6d0
    GenuineIntel-6-5C-9   - 80c4 - - - -
    GenuineIntel-6-96-1   - - - - - -
    GenuineIntel-6-AF-3   3c8 c0c4 2b7/184000001 1b7/730000001 5d0/3 6d0
    GenuineIntel-6-DD-0   3c8 fbc4 2b7/784000001 1b7/730000001 5d0/3 6d0
    GenuineIntel-19-1-0   - - - - - -
    AuthenticAMD-6-8-1    - c4 - - - -
    AuthenticAMD-15-21-2  1cb c4 - - - -
    AuthenticAMD-16-9-1   1cb+7f03 c4 - - - -
    AuthenticAMD-21-2-0   ff03 c4 - - - -
    AuthenticAMD-23-1-2   ff03 c4 843 4043 - -
    AuthenticAMD-23-31-0  f03 c4 843 4043 - -
    AuthenticAMD-25-30-1  f03 c4 843 4043 - -
    AuthenticAMD-25-11-1  1f03 c4 843 4043 - -
    AuthenticAMD-26-2-1   f03 c4 843 4043 - -
    AuthenticAMD-26-50-0  - - - - - -
    0x413fd0c1            - - - 31 - -
    0x411fd401            80c1+80c0*2 - - 31 - -
    0x410fd4f0            80c1+80c0 - - 31 - -
    0x410fd840            80c1+80c0 c - 31 - -
    0x004b0201            - - 2c048 3c04a+4c04c - -
    0x004e1202            - - 2c048 3c04a+4c04c - -
    0x00800200            - - 94040000002c040 d4040000003c040+f4040000004c040 - -"""


def cell(encoding):
    return (encoding["config"][2:] + ("" if encoding["config1"] == "0x0" else "/" + encoding["config1"][2:])
            + ("" if encoding["scale"] == 1 else f"*{encoding['scale']:g}"))


class Syntax(harness.Case):
    def setUp(self):
        super().setUp()
        pmus.set_cpu(self.folder, SKX)
        pmus.add_pmu(self.folder, "cpu", 4, pmus.INTEL_CORE,
                     {"mem-loads": "event=0xcd,umask=0x1,ldlat=7", "needy": "event=1,umask=?"})
        for box in (0, 2, 10):
            pmus.add_pmu(self.folder, f"uncore_cha_{box}", 1000 + box, pmus.SKX_CHA, cpumask="0")
            pmus.add_pmu(self.folder, f"uncore_imc_{box}", 1100 + box, pmus.BOX, cpumask="0,1", events={
                "cas_count_read": "event=0x04,umask=0x03", "cas_count_read.scale": "6.103515625e-5",
                "cas_count_read.unit": "MiB"})
        pmus.add_pmu(self.folder, "uncore_imc_free_running_0", 1200, pmus.BOX, cpumask="0")
        pmus.add_pmu(self.folder, "amd_df", 1201, {"event": "config:0-7,32-37", "umask": "config:8-15,24-27"}, cpumask="0")
        pmus.write(self.folder / "sys/kernel/tracing/events",
                   {"sched/sched_switch/id": 316, "sched/sched_wakeup/id": 318, "sched/enable": 0})

    def encode(self, *names):
        return self.json("encode", "--sysroot", self.folder, *names)

    def refuses(self, name, *words):
        self.assert_refuses(["encode", "--sysroot", self.folder, name], *words)

    def test_perf_opens_the_same(self):
        harness.need("perf")
        names = """cycles:u instructions:k ref-cycles:upp branches:uk cs:u faults:uD cpu-clock:uI cache-misses:uG
            branch-misses:uH LLC-load-misses:u node-load-misses:u dTLB-stores:u L1-icache-prefetch-misses:u l1d-miss:u
            branch-loads:u r5301d1:u cpu/r1d1/u cpu/event=0xd1,umask=1,inv,name=x/k cpu/umask=1,umask=2/u
            cpu/config=0x100,event=010/u cpu/mem-loads,cmask=2/u cpu/needy,umask=4/u mem:0x1000:u mem:0x1000/8:w:u
            mem:4096:x:u cycles/period=1000/u""".split()
        fields = "type config config1 config2 exclude_user exclude_kernel exclude_hv exclude_idle exclude_host " \
                 "precise_ip pinned bp_type".split()
        for name, ours in zip(names, self.encode(*names), strict=True):
            log = self.execute("perf", "stat", "-vv", "-e", name, "true", status=None,
                               env={"SYSFS_PATH": str(self.folder / "sys"), "PERF_CPUID": SKX}).stderr
            block = log.split("perf_event_attr:")[1].split("---")[0]
            theirs = {key: int(value, 0) for key, value in re.findall(r"(\w+)(?: \})? +(0x\w+|\d+)", block)}
            ours = {**ours["attr"], "type": ours["type"], **{k: int(ours[k], 16) for k in fields[1:4]}}
            self.assertEqual({k: ours.get(k, 0) for k in fields}, {k: theirs.get(k, 0) for k in fields}, name)

    def test_any_letter_case(self):
        for name in ("cycles:u", "llc-load-misses", "r1d1", "cpu/event=0xd1,inv/k", "mem:0x10/8:w", "remote-dram",
                     "uncore_imc_2/cas_count_read/", "sched:sched_switch", "skx::inst_retired:any_p:c=1:i:u",
                     "llc_any_lookup:filter0_all_sf", "cycles:pp"):
            lower, upper = ([{**e, "name": ""} for e in self.encode(text)] for text in (name, name.upper()))
            self.assertEqual(lower, upper, name)

    def test_uncore_names_expand_to_every_box(self):
        for name in ("cas_count_read", "imc/cas_count_read/", "uncore_imc/cas_count_read/"):
            self.assertEqual([(e["pmu"], e["type"], e["config"], e["cpus"], e["scale"], e["unit"], e["source"])
                              for e in self.encode(name)],
                             [(f"uncore_imc_{n}", 1100 + n, "0x304", [0, 1], 2 ** -14, "MiB", "sysfs") for n in (0, 2, 10)])
        self.assertEqual(len(self.encode("imc/event=1/")), 3)
        self.assertEqual(len(self.encode("UNC_C_CLOCKTICKS", "LEFT_BL_READ")), 6)
        self.assertEqual([e["type"] for e in self.encode("skx_unc_cha2::UNC_C_CLOCKTICKS", "cha_10/UP_IV_READ/")], [1002, 1010])
        self.assertEqual(cell(self.encode("amd_df/event=0x2df,umask=0x7fe/")[0]), "20700fedf")

    def test_the_kernels_name_comes_before_the_table(self):
        self.assertEqual([(cell(e), e["source"]) for e in self.encode("mem-loads,mem-stores")],
                         [("1cd/7", "sysfs"), ("82d0", "portable")])

    def test_groups(self):
        found = self.encode("{cycles:k, cs}:u,faults,{imc_0/event=1/,imc_2/event=1/,imc_0/event=2/}")
        self.assertEqual([e["group"] for e in found], [1, 1, None, 2, 3, 2])
        self.assertEqual([e["attr"].get("exclude_kernel") for e in found[:3]], [None, 1, None])
        self.assertEqual([e["attr"].get("pinned") for e in self.encode("{cycles,instructions}:D")], [1, None])

    def test_cha_events_take_turns(self):
        def groups(*names):
            return [e["group"] for e in self.encode("{" + ",".join(f"cha_0/{name}/" for name in names) + "}")]
        self.assertEqual(groups(*(f"{way}_{ring}_READ" for ring in ("BL", "AD") for way in ("UP", "DOWN", "LEFT"))),
                         [1, 1, 1, 1, 2, 2])
        self.assertEqual(groups("LLC_ANY_LOOKUP,FILTER0_LLC_HIT", "LLC_ANY_LOOKUP,filter_state=1", "SF_EVICTION_ALL",
                                "LLC_WRITE_LOOKUP,FILTER0_LLC_MISS", "event=0x35,FILTER1_OFF"), [1, 2, 1, 2, 1])
        self.assertEqual(groups("event=0x36,umask=1", "event=0x11,umask=1"), [1, 2])

    def test_cha_filters(self):
        for suffix, config1 in (("", 0x1e20000), (":FILTER0_OFF", 0), (":FILTER0_ALL_LLC", 0x1e20000),
                                (":FILTER0_ALL_SF", 0x1c0000), (":FILTER0_ALL_COMBINED_LLC_SF", 0x1fe0000),
                                (":filter_state=1", 0x20000), (":FILTER1_OFF", 0x3b01e20000)):
            self.assertEqual(self.encode("LLC_ANY_LOOKUP" + suffix)[0]["config1"], hex(config1))
        self.assertEqual(self.encode("FILTER1_OFF")[0]["config1"], "0x3b00000000")
        self.assertIn("counts nothing", self.encode("cha/event=0x34,umask=0x11/")[0]["note"])
        self.assertIn("drops", self.encode("SF_EVICTION_M_STATE:FILTER0_ALL_SF")[0]["note"])
        self.assert_refuses(["encode", "--cpu", "GenuineIntel-6-6A", "LLC_ANY_LOOKUP:FILTER0_ALL_SF"], "Skylake-SP")

    def test_hybrid_cpus_encode_once_for_each_core_type(self):
        root = self.folder / "hybrid"
        pmus.set_cpu(root, "GenuineIntel-6-97-2")
        pmus.add_pmu(root, "cpu_core", 4, pmus.INTEL_CORE, cpus="0-1")
        pmus.add_pmu(root, "cpu_atom", 8, pmus.INTEL_CORE, cpus="2")
        found = self.json("encode", "--sysroot", root, "{instructions,taken-branches}", "cpu_atom/instructions/")
        self.assertEqual([(e["pmu"], e["type"], e["config"], e["cpus"], e["group"]) for e in found], [
            ("cpu_atom", 0, "0x800000001", [2], 1), ("cpu_core", 0, "0x400000001", [0, 1], 2),
            ("cpu_core", 4, "0x20c4", [0, 1], 2), ("cpu_atom", 8, "0xc0c4", [2], 1),
            ("cpu_atom", 0, "0x800000001", [2], None)])
        self.assertIn("cpu_atom is left out", self.json("encode", "--sysroot", root, "flops")[0]["note"])

    def test_tracepoints(self):
        self.assertEqual([(e["name"], e["type"], e["config"]) for e in self.encode("sched:sched_*:k")],
                         [("sched:sched_switch:k", 2, hex(316)), ("sched:sched_wakeup:k", 2, hex(318))])
        self.refuses("sched:sched_swich", "did you mean sched:sched_switch?")

    def test_libpfm_syntax(self):
        for name, expected in (("tmt::ITLB", "481"), ("tmt::icache.misses", "280"), ("tmt::ICACHE:0x3", "380"),
                               ("tmt::ICACHE:MISSES:c=2:i:e", "2840280"), ("skx::MEM_TRANS_RETIRED:LOAD_LATENCY", "1cd/3"),
                               ("skx::OFFCORE_RESPONSE_0:DMND_DATA_RD:L3_MISS_LOCAL", "1b7/3f84000001"),
                               ("skx_unc_cha0::UNC_C_TOR_INSERTS:IA_MISS", "2135/3b00000000"), ("nhm::L2_LINES_IN:S_STATE", "2f1"),
                               ("mem-stores:c=2:e", "20482d0"), ("perf::task-clock", "1")):
            self.assertEqual(cell(self.encode(name)[0]), expected, name)
        self.assertEqual(self.encode("skx::INST_RETIRED:ANY_P:u:period=99")[0]["attr"],
                         {"exclude_kernel": 1, "exclude_hv": 1, "sample_period": 99})

    def test_errors_give_the_place_and_the_cause(self):
        for name, *words in (
                ("cycels:u", "did you mean cycles?"), ("cas_count_raed", "cas_count_read"), ("cycles,,cs", "column 8", "missing"),
                ("{cycles", "column 1", "never closed"), ("cycles}", "closes no group"), ("{a{b}}", "no event 'a'"),
                ("{{cs}}", "nested"), ("{cs}:z", "column 6"), ("cycles cs", "expected a comma"), ("cycles:z", "no modifier"),
                ("cycles:pppp", "ppp"), ("cycles:u=0", "no privilege"), ("cpu/event=1", "closing /"),
                ("cpu/event=0x100/", "8-bit"), ("cpu/event=-1/", "number"), ("cpu/evnt=1/", "no term 'evnt'", "umask"),
                ("cpu/needy/", "needs a value", "umask"), ("cpx/event=1/", "did you mean cpu"), ("r" + "f" * 17, "64 bits"),
                ("power/energy-pkg/", "no power PMU"), ("iTLB-stores", "no stores"), ("mem:zz", "not an address"),
                ("mem:0x10:wx", "either"), ("imc/cycles/", "on that PMU"), ("cas_count_read:p", "precise"), ("x" * 2000, "1,024"),
                ("tmt::ICACHE", "needs a unit mask", "ACCESSES, MISSES"), ("tmt::ICACHE:MISSES:ACCESSES", "cannot be combined"),
                ("tmt::ICACHE:MISES", "did you mean MISSES"), ("tmt::ITLB.PS", "no unit mask 'PS'"), ("tmt::ITLB:t", "modifier 't'"),
                ("tmt::ITLB:c=256", "out of range"), ("tmt::ITLB:c=1:c=2", "two values"), ("tmt::ITLB:precise=2", "precise"),
                ("tmt::ITBL", "did you mean ITLB"), ("tmtt::ITLB", "did you mean tmt"), ("\x1b[2J", "\\x1b")):
            self.refuses(name, *words)

    def test_list(self):
        def names(*arguments):
            return [e["name"] for e in self.json("list", "--sysroot", self.folder, *arguments)]
        self.assertEqual(names("cas_count_read"), ["uncore_imc/cas_count_read/"])
        self.assertEqual(names("ANOTHER numa node"), ["remote-dram"])
        self.assertEqual(names("*-dram"), ["local-dram", "remote-dram"])
        text = self.stallmap("list", "tmt::itlb").stdout
        self.assertIn(":FILLS [default]", text)
        self.assertIn(":L1_HIT [precise]", self.stallmap("list", "tmt::").stdout)
        self.assert_refuses(["list", "page-fualts"], "did you mean page-faults?")

    def test_all_that_is_listed_encodes(self):
        names = [e["name"] + (":" + e["unit_masks"][0]["name"] if e["unit_masks"] else "")
                 for e in self.json("list", "--cpu", "GenuineIntel-6-6A-6") if e["pmu"] not in ("tool", "tracepoint")]
        self.assertGreater(len(names), 150)
        self.stallmap("encode", "--cpu", "GenuineIntel-6-6A-6", "-", input="\n".join(names))


class Tables(harness.Case):
    def test_portable_names(self):
        for cpu, *cells in (line.split() for line in PLATFORMS.strip().splitlines()):
            done = self.stallmap("encode", "--cpu", cpu, "--format", "json", "cycles", *NAMES, status=int("-" in cells))
            found = json.loads(done.stdout)
            self.assertEqual(found[0]["name"], "cycles")
            self.assertEqual(["+".join(cell(e) for e in found if e["name"] == name) or "-" for name in NAMES], cells, cpu)
            self.assertEqual(len(re.findall("no such event|not known", done.stderr)), cells.count("-"))

    def test_names_on_standard_input(self):
        done = self.stallmap("encode", "--format", "csv", "-", status=1,
                             input="\ufeffcs\r\n\r\n# a remark\r\nnonsense\r\n  faults/name='=a,b'/  \r\ndummy")
        self.assertEqual([row["name"] for row in csv.DictReader(io.StringIO(done.stdout))], ["cs", "'=a,b", "dummy"])
        self.assertRegex(done.stderr, "^stallmap: line 4: there is no event 'nonsense'.*\n$")

    def catalog(self, events, mapfile="GenuineIntel-6-AF,v1,mine,core"):
        pmus.write(self.folder, {"mapfile.csv": mapfile, "mine/a.json": events})
        return ["encode", "--cpu", "GenuineIntel-6-AF-0", "--catalog", self.folder, "a.b"]

    def test_a_catalogue_saved_on_windows(self):
        command = self.catalog('\ufeff[{"EventName": "A.B",\r\n"EventCode": "0XB7, 0xBB", "UMask": 2}]',
                               '\ufeffFamily-model,Version,Filename,EventType\r\n,,,\r\n"genuineintel-6-a[ef]",v1,mine,core\r')
        self.assertEqual(self.json(*command)[0]["config"], "0x2b7")

    def test_broken_catalogues(self):
        for events, *words in (('[{"EventName": "A.B",\n  oops}]', "a.json:2:6"), ("{}", "a.json", "expected an array"),
                               ("[1]", "entry 1"), ("[" * 100000, "a.json:1", "depth"),
                               ('[{"EventName": "A.B", "UMask": "0xZZ"}]', "a.json", "UMask of A.B", "0xZZ"),
                               ('[{"EventName": "A.B", "CounterMask": "256"}]', "a.json", "does not fit"),
                               ('[{"EventName": "A.B", "MSRIndex": "0x3E0"}]', "0x3e0"),
                               ('[{"ArchStdEvent": "X"}]', "ArchStdEvent X")):
            self.assert_refuses(self.catalog(events), *words)
        self.assert_refuses(self.catalog("[]", "#\nGenuineIntel-6-(AF,v1,mine,core"), "mapfile.csv:2", "regular expression")
        self.assert_refuses(self.catalog("[]", "GenuineIntel-6-AF;v1;mine;core"), "mapfile.csv:1", "expected")
        self.assert_refuses(self.catalog("[]", "GenuineIntel-6-A,v1,mine,core"), "no catalogue has files for GenuineIntel-6-AF-0",
                            "mapfile.csv has no row for it")
        for absent in "other", "other/core.json":
            self.assert_refuses(self.catalog("[]", f"GenuineIntel-6-AF,v1,{absent},core"), f"{absent}, which is missing")


if __name__ == "__main__":
    harness.main()
