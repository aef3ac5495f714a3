"""Encodings against Intel's and AMD's tables, libpfm's values and the installed perf."""

import csv
import json
import platform
import re
import subprocess
import tempfile
from pathlib import Path

import harness
import pmus

SKX, ICX, SPR, SRF, SNR, ADL = (f"GenuineIntel-6-{model}" for model in "55-4 6A-6 8F-8 AF-3 86-1 97-2".split())
ZEN = {1: "AuthenticAMD-23-1-2", 2: "AuthenticAMD-23-31-0", 3: "AuthenticAMD-25-1-1", 4: "AuthenticAMD-25-11-1",
       5: "AuthenticAMD-26-2-1"}
CORE_TABLES = [(SKX, "cpu", "SKX/events/*_core.json"), (ICX, "cpu", "ICX/events/*_core.json"),
               (SPR, "cpu", "SPR/events/*_core.json"), (SRF, "cpu", "SRF/events/*_core.json"),
               (SNR, "cpu", "SNR/events/*_core.json"), (ADL, "cpu_core", "ADL/events/*cove_core.json"),
               (ADL, "cpu_atom", "ADL/events/*mont_core.json"),
               *((cpu, "cpu", f"arch/x86/amdzen{n}/*.json") for n, cpu in ZEN.items())]
# Intel's stand-in codes for two fixed counters, and the events that the kernel knows them by.
FIXED = {"INST_RETIRED.ANY": 0xc0, "CPU_CLK_UNHALTED.THREAD": 0x3c, "CPU_CLK_UNHALTED.CORE": 0x3c,
         "CPU_CLK_UNHALTED.THREAD_ANY": 0x20003c}
SERVER = "cha_0 iio_0 iio_free_running_0 irp_0 imc_0 imc_free_running_0 pcu ubox "
# A CPU, its tables, the PMUs that Linux 6.12 registers there, and the units for which it has none.
REGISTERED = [
    ("GenuineIntel-6-4F-1", ["BDX/events/*_uncore*.json"], "cbox_0 sbox_0 ha_0 irp imc_0 pcu qpi_0 r2pcie r3qpi_0 ubox", []),
    (SKX, ["SKX/events/*_uncore*.json", "arch/x86/skylakex/uncore-*.json"], SERVER + "m2m_0 m2pcie_0 m3upi_0 upi_0", []),
    (ICX, ["ICX/events/*_uncore*.json"], SERVER + "m2m_0 m2pcie_0 m3upi_0 upi_0", []),
    (SNR, ["SNR/events/*_uncore*.json"], SERVER + "m2m m2pcie_0 pcie3", []),
    (SPR, ["SPR/events/*_uncore*.json", "arch/x86/sapphirerapids/uncore-*.json"],
     SERVER + "m2m_0 m2pcie_0 m3upi_0 upi_0 mdf_0 cxlcm_0 cxldp_0 hbm_0", ["M2HBM"]),
    (SRF, ["SRF/events/*_uncore*.json"], SERVER + "upi_0 cxlcm_0 cxldp_0 b2hot_0 b2cmi_0 b2cxl_0 b2upi_0 mdf_sbo_0", ["CHACMS"]),
    (ADL, ["ADL/events/*_uncore*.json", "arch/x86/alderlake/uncore-*.json"],
     "arb_0 cbox_0 clock imc_0 imc_free_running_0 imc_free_running_1", []),
    *((cpu, [f"arch/x86/amdzen{n}/*.json"], "amd_df amd_l3 amd_umc_0", []) for n, cpu in ZEN.items())]
# docs/events.md gives the reasons.
DIFFERS_FROM_PERF = {(SPR, "cpu", "ARITH.IDIV_ACTIVE"), (ADL, "cpu_core", "ARITH.IDIV_ACTIVE"),
                     (SNR, "cpu", "CPU_CLK_UNHALTED.REF"), (ADL, "cpu_atom", "OCR.DEMAND_DATA_RD.L3_HIT"),
                     (ADL, "cpu_atom", "OCR.DEMAND_RFO.L3_HIT")}


def number(entry, key):
    return int(entry.get(key, "0").split(",")[0], 0)


def vendor_codes(entry):
    event = number(entry, "EventCode")
    config = (event & 0xff | event >> 8 << 32 | number(entry, "UMask") << 8 | number(entry, "EdgeDetect") << 18
              | number(entry, "AnyThread") << 21 | number(entry, "Invert") << 23 | number(entry, "CounterMask") << 24)
    return FIXED.get(entry["EventName"], config), number(entry, "MSRValue")


class Catalogs(harness.Case):
    in_memory = True

    @classmethod
    def setUpClass(cls):
        harness.need("tar", "zstd")
        archives = sorted(harness.data("catalogs").glob("*.tar.zst"))
        cls.root = Path(cls.enterClassContext(tempfile.TemporaryDirectory(dir=harness.memory_folder())))
        for archive in archives:
            subprocess.run(["tar", "xf", archive, "-C", cls.root], check=True)

    def entries(self, pattern):
        documents = [json.loads(path.read_text()) for path in sorted(self.root.glob(pattern))]
        found = [entry for document in documents
                 for entry in (document if isinstance(document, list) else document.get("Events", []))]
        self.assertTrue(found, pattern)
        return found

    def core_entries(self, pattern):
        return [entry for entry in self.entries(pattern) if "EventName" in entry and "Unit" not in entry]

    def encode(self, cpu, names, catalog=""):
        return self.json("encode", "--cpu", cpu, "--catalog", self.root / catalog, "-", input="\n".join(names))

    def codes(self, cpu, names, catalog=""):
        return [(int(e["config"], 16), int(e["config1"], 16)) for e in self.encode(cpu, names, catalog)]

    def test_tremont_under_both_names(self):
        lines = harness.data("catalogs/tremont.tsv").read_text().splitlines()
        rows = list(csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t"))
        self.assertEqual(len(rows), 44)
        known = [row for row in rows if row["pfm_config"] != "-"]
        names = [row["event"] + ("" if row["umask"] == "-" else ":" + row["umask"]) for row in known]
        expected = [(int(row["pfm_config"], 16), int(row["pfm_config1"], 16)) for row in known]
        self.assertEqual(self.codes(ZEN[5], ["tmt::" + name for name in names]), expected)
        self.assertEqual(self.codes(SNR, [name.lower() for name in names]), expected)
        # Intel has one name for both offcore registers, and the kernel picks a free one.
        names = [row["perfmon_name"] + (":umask=2" if row["event"] == "OFFCORE_RESPONSE_1" else "") for row in rows]
        self.assertEqual(self.codes(SNR, names),
                         [(FIXED.get(row["perfmon_name"], int(row["perfmon_config"], 16)),
                           int(row["perfmon_config1"], 16)) for row in rows])
        self.assertEqual(self.codes(SNR, ["INST_RETIRED:ANY_P", "tmt::INSTRUCTION_RETIRED"]), [(0xc0, 0)] * 2)

    def test_every_core_event_has_the_vendors_code(self):
        for cpu, pmu, pattern in CORE_TABLES:
            with self.subTest(pattern):
                entries = self.core_entries(pattern)
                names = [e["EventName"] if pmu == "cpu" else f"{pmu}/{e['EventName']}/" for e in entries]
                self.assertEqual(self.codes(cpu, names), [vendor_codes(entry) for entry in entries])

    def perf_codes(self, cpu, pmu, names):
        """What perf would open for those of the names that it knows."""
        root = self.folder / cpu
        if pmu == "cpu":
            pmus.add_pmu(root, "cpu", 4, pmus.INTEL_CORE if "Intel" in cpu else pmus.AMD_CORE)
        else:
            pmus.add_pmu(root, "cpu_core", 4, pmus.INTEL_CORE, cpus=0)
            pmus.add_pmu(root, "cpu_atom", 1000, pmus.INTEL_CORE, cpus=1)
        env = {"PERF_CPUID": cpu, "SYSFS_PATH": str(root / "sys")}
        core_type = [] if pmu == "cpu" else ["--cputype", pmu.removeprefix("cpu_")]
        known = set(self.execute("perf", "list", *core_type, "--raw-dump", "pmu", env=env).stdout.split())
        names = [name for name in names if name.lower() in known]
        log = self.execute("perf", "stat", "-vv", "-e", ",".join(f"{pmu}/{name}/u" for name in names), "true",
                           env=env, status=None).stderr
        blocks = log.split("perf_event_attr:")[1:]
        if len(blocks) < len(names):
            self.skipTest("perf stops at its first refused event here")
        return {name: tuple(int((re.search(field + r" +(0x\w+)", block) or [0, "0"])[1], 16)
                            for field in (r"\n  config", r"config1 \}")) for name, block in zip(names, blocks)}

    def test_perf_agrees_wherever_it_knows_the_name(self):
        harness.need("perf")
        if " 6.1." not in self.execute("perf", "--version").stdout or "x86" not in platform.machine():
            self.skipTest("the list of differences is for perf 6.1 on x86")
        differences, compared = set(), 0
        for cpu, pmu, pattern in CORE_TABLES:
            if cpu in (SRF, ZEN[4], ZEN[5]):  # newer than this perf
                continue
            theirs = self.perf_codes(cpu, pmu, [entry["EventName"] for entry in self.core_entries(pattern)])
            ours = dict(zip(theirs, self.codes(cpu, [f"{pmu}/{name}/" for name in theirs])))
            differences |= {(cpu, pmu, name) for name in theirs if ours[name] != theirs[name]}
            compared += len(theirs)
        self.assertGreater(compared, 2400)
        self.assertEqual(differences, DIFFERS_FROM_PERF)

    def test_every_uncore_event_encodes_and_both_dialects_agree(self):
        for cpu, intel, kernel in ((SKX, "SKX", "skylakex"), (ADL, "ADL", "alderlake"), (SPR, "SPR", "sapphirerapids"),
                                   (ICX, "ICX", None), (SRF, "SRF", None)):
            with self.subTest(intel):
                entries = {entry["EventName"]: entry for entry in self.entries(f"{intel}/events/*_uncore*.json")}
                ours = {e["name"]: e for e in self.encode(cpu, entries)}
                self.assertEqual(len(ours), len(entries))
                if not kernel:
                    continue
                copies = {entry["EventName"]: entry for entry in self.entries(f"arch/x86/{kernel}/uncore-*.json")}
                differing = [e["name"] for e in self.encode(cpu, copies, "arch") if ours.get(e["name"], e) != e]
                # The kernel's older copy loses an upper unit mask whose lower half is zero, and some port masks.
                self.assertEqual([name for name in differing if number(entries[name], "UMask")
                                  and number(entries[name], "PortMask") == number(copies[name], "PortMask")], [])
                self.assertLess(len(differing), len(copies) / 25)

    def test_no_tor_event_of_skylake_filters_everything_out(self):
        for pattern, catalog in (("SKX/events/*_uncore*.json", ""), ("arch/x86/skylakex/uncore-*.json", "arch")):
            entries = [entry for entry in self.entries(pattern) if entry.get("Unit") == "CHA"
                       and number(entry, "EventCode") in (0x35, 0x36)]
            filters = [code[1] >> 32 for code in self.codes(SKX, [entry["EventName"] for entry in entries], catalog)]
            self.assertGreaterEqual(filters.count(0x3b), 70)
            self.assertEqual([value for value in filters if not (value & 3 and value & 0x30)], [])
        self.assertIn("counts nothing", self.encode(SKX, ["cha/event=0x35,umask=0x21/"])[0]["note"])

    def test_a_name_means_the_same_without_a_catalogue(self):
        fixed = {"INST_RETIRED.ANY": "0xc0", "CPU_CLK_UNHALTED.THREAD": "0x3c", "CPU_CLK_UNHALTED.REF_TSC": "0x300"}
        for model in "2A-7 3C-3 55-4 6A-6 8C-1 8F-8 97-2 AD-1".split():
            found = self.json("encode", "--cpu", f"GenuineIntel-6-{model}", *fixed)
            self.assertEqual({(e["name"], e["config"]) for e in found}, set(fixed.items()), model)
        for cpu, folder in ((SKX, "SKX"), (ICX, "ICX"), (SPR, "SPR"), (SNR, "SNR"), ("GenuineIntel-6-4F-1", "BDX")):
            known = {f"{e['name']}.{mask['name']}" for e in self.json("list", "--cpu", cpu) if e["source"] == "libpfm"
                     for mask in e["unit_masks"] or []}
            names = [e["EventName"] for e in self.entries(f"{folder}/events/*_core.json")
                     if e["EventName"] in known and not e["EventName"].startswith(("OFFCORE", "OCR"))]
            self.assertGreater(len(names), 20)
            without = [(int(e["config"], 16), int(e["config1"], 16)) for e in self.json("encode", "--cpu", cpu, *names)]
            self.assertEqual(dict(zip(names, without)), dict(zip(names, self.codes(cpu, names))), folder)

    def units_without_a_pmu(self, cpu, registered, entries, catalog):
        """Encodes one event of each unit on a machine that has these PMUs. Gives the notes of those that found none."""
        root = Path(tempfile.mkdtemp(dir=self.folder))
        for index, name in enumerate(registered):
            pmus.add_pmu(root, name, 20 + index, {}, cpumask=0)
        names = {entry["Unit"]: entry["EventName"] for entry in entries
                 if "EventName" in entry and not entry.get("Unit", "cpu").startswith("cpu")}
        found = self.json("encode", "--cpu", cpu, "--sysroot", root, "--catalog", catalog, *names.values())
        self.assertEqual({e["name"] for e in found}, set(names.values()))
        return {unit: e["note"] for unit, name in names.items() for e in found if e["name"] == name and e["type"] is None}

    def test_every_unit_is_a_pmu_of_the_kernel_or_says_why_not(self):
        for cpu, patterns, boxes, driverless in REGISTERED:
            for pattern in patterns:
                with self.subTest(pattern):
                    registered = [name if name.startswith("amd") else f"uncore_{name}" for name in boxes.split()]
                    catalog = self.root / ("arch" if pattern.startswith("arch") else "")
                    self.assertEqual(self.units_without_a_pmu(cpu, registered, self.entries(pattern), catalog),
                                     {unit: f"Linux registers no PMU by name for the unit {unit}" for unit in driverless})

    def test_units_of_catalogues_that_are_not_at_hand(self):
        for cpu, units in [("0x480fd010", {"hisi_sccl,ddrc": "hisi_sccl1_ddrc0_1", "hisi_sccl,l3c": "hisi_sccl3_l3c7",
                                           "hisi_sicl,cpa": "hisi_sicl0_cpa0", "ali_drw": "ali_drw_21000", "imx8_ddr": "imx8_ddr0"}),
                           ("GenuineIntel-6-AD-1", {"MDF": "uncore_mdf_sbo_0"}),
                           ("GenuineIntel-6-AA-4", {"CLOCK": "uncore_cncu", "HAC_CBO": "uncore_hac_cbox_0"}),
                           ("GenuineIntel-6-5E-3", {"NCU": "uncore_cbox_0"}), ("GenuineIntel-6-57-1", {"iMC_DCLK": "uncore_imc_0"})]:
            entries = [{"EventName": f"UNC_{index}", "ConfigCode": "1", "Unit": unit} for index, unit in enumerate(units)]
            pmus.write(self.folder / "catalog", {"mapfile.csv": "Family-model,Version,Filename,EventType\n.*,v1,any,core",
                                                 "any/uncore.json": json.dumps(entries)})
            self.assertEqual(self.units_without_a_pmu(cpu, units.values(), entries, self.folder / "catalog"), {})

    def test_split_fields_and_wide_unit_masks(self):
        self.assertEqual(self.codes(ICX, ["unc_cha_tor_inserts.ia_miss_drd"]), [(0xc817fe00000135, 0)])
        self.assertEqual(self.codes(SKX, ["unc_cha_tor_inserts.ia_miss_drd"]), [(0x2135, 0x4043300000000)])
        self.assertEqual([(e["pmu"], e["config"]) for e in self.encode(
            ZEN[4], ["local_processor_read_data_beats_cs11", "umc_cas_cmd.wr", "l3_lookup_state.l3_miss"])],
            [("amd_df", "0x20700fedf"), ("amd_umc", "0x20a"), ("amd_l3", "0x104")])

    def test_arm_inherits_architected_events(self):
        for midr, folder in (("0x413fd0c1", "neoverse-n1"), ("0x410fd4f0", "neoverse-n2-v2")):
            names = [entry["ArchStdEvent"] for entry in self.entries(f"arch/arm64/arm/{folder}/*.json")
                     if entry.get("ArchStdEvent", "").isupper()]
            standard = {e.get("EventName"): number(e, "EventCode") for e in self.entries("arch/arm64/*.json")}
            self.assertEqual(self.codes(midr, names), [(standard[name], 0) for name in names])

    def test_interconnect_events_follow_the_identifier(self):
        pmus.add_pmu(self.folder, "arm_cmn_0", 11, {"type": "config:0-15", "eventid": "config:16-26"}, cpumask=0,
                     identifier="43600")
        command = ["encode", "--cpu", "0x410fd0c0", "--sysroot", self.folder, "--catalog", self.root, "hnf_cache_miss"]
        self.assertEqual(self.json(*command)[0]["config"], "0x10005")
        pmus.write(self.folder / pmus.DEVICES, {"arm_cmn_0/identifier": "99900"})
        self.assert_refuses(command, "no event")

    def test_portable_names_are_the_vendors_events(self):
        offcore = {"local-dram": "OCR.DEMAND_DATA_RD.LOCAL_DRAM", "remote-dram": "OCR.DEMAND_DATA_RD.REMOTE_DRAM"}
        for cpu in (ICX, SPR):
            local, remote, sockets, clusters, every = (code[1] for code in self.codes(
                cpu, [*offcore, *(f"OCR.DEMAND_DATA_RD.{where}" for where in ("REMOTE_DRAM", "SNC_DRAM", "DRAM"))]))
            self.assertEqual((local, remote, local | remote), (0x104000001, sockets | clusters, every))
        for cpu, names in ((SRF, offcore),
                           (SKX, {"local-dram": "OFFCORE_RESPONSE.DEMAND_DATA_RD.L3_MISS_LOCAL_DRAM.SNOOP_MISS_OR_NO_FWD",
                                  "remote-dram": "OFFCORE_RESPONSE.DEMAND_DATA_RD.L3_MISS_REMOTE_DRAM.SNOOP_MISS_OR_NO_FWD"})):
            self.assertEqual([code[1] for code in self.codes(cpu, names)],
                             [code[1] for code in self.codes(cpu, names.values())], cpu)
        for cpu, ours, theirs in [*((cpu, "taken-branches", "BR_INST_RETIRED.NEAR_TAKEN") for cpu in (SKX, ICX, SPR, SRF)),
                                  *((cpu, "taken-branches", "ex_ret_brn_tkn") for cpu in ZEN.values()),
                                  (SRF, "flops", "FP_FLOPS_RETIRED.ALL"), (ZEN[4], "flops", "fp_ret_sse_avx_ops.all"),
                                  (ZEN[5], "remote-dram", "ls_dmnd_fills_from_sys.dram_io_far"),
                                  (ZEN[3], "local-dram", "ls_dmnd_fills_from_sys.mem_io_local")]:
            self.assertEqual(*self.codes(cpu, [ours, theirs]), (cpu, ours))

    def test_mesh_names_are_unions_of_the_vendors_events(self):
        for cpu, folder in ((SKX, "SKX"), (ICX, "ICX"), (SPR, "SPR"), (SRF, "SRF")):
            vendor = {entry["EventName"].removeprefix("UNC_CHA_"): entry
                      for entry in self.entries(f"{folder}/events/*_uncore*.json") if entry["Unit"] == "CHA"}
            names = [e["name"] for e in self.json("list", "--cpu", cpu, "mesh")
                     if e["source"] == "mesh" and not e["name"].startswith("FILTER")]
            self.assertEqual(len(names), {SKX: 50, ICX: 46, SPR: 34, SRF: 10}[cpu])
            for ours in self.encode(cpu, names):
                if ours["note"]:
                    self.assertEqual((cpu, ours["name"][-5:]), (SPR, "_READ"))
                    continue
                parts = [entry for name, entry in vendor.items() if re.fullmatch(vendor_pattern(ours["name"], cpu), name)]
                self.assertTrue(parts, (cpu, ours["name"]))
                config = 0
                for entry in parts:
                    config |= number(entry, "EventCode") | number(entry, "UMask") << 8 | number(entry, "UMaskExt") << 32
                self.assertEqual(ours["config"], hex(config), (cpu, ours["name"]))

    def test_folders_in_the_layouts_people_have(self):
        (self.folder / "linux/tools/perf/pmu-events").mkdir(parents=True)
        (self.folder / "linux/tools/perf/pmu-events/arch").symlink_to(self.root / "arch")
        for folder in ("", "linux", "linux/tools", "linux/tools/perf", "linux/tools/perf/pmu-events",
                       "linux/tools/perf/pmu-events/arch", "linux/tools/perf/pmu-events/arch/x86/"):
            self.assertEqual(self.encode(ZEN[5], ["ex_ret_brn"], self.folder / folder)[0]["source"], "catalog")
        (self.folder / "stallmap/catalogs").mkdir(parents=True)
        (self.folder / "stallmap/catalogs/perfmon").symlink_to(self.root)
        for env in ({"XDG_DATA_HOME": str(self.folder)}, {"STALLMAP_CATALOG": f":{self.root}"}):
            self.assertEqual(self.json("encode", "--cpu", SRF, "FP_FLOPS_RETIRED.ALL", env=env)[0]["config"], "0x3c8")
        self.assert_refuses(["encode", "--catalog", harness.data("catalogs"), "cycles"], "no mapfile.csv", "unpacked")

    def test_list_shows_what_the_vendor_says(self):
        found = self.json("list", "--cpu", SRF, "--catalog", self.root, "load_latency_gt_128")
        self.assertEqual([(e["name"], e["counters"], e["precise"], e["data_address"]) for e in found],
                         [("MEM_UOPS_RETIRED.LOAD_LATENCY_GT_128", "0,1", True, True)])
        metrics = self.json("list", "--cpu", ZEN[4], "--catalog", self.root, "metrics")
        self.assertEqual({e["name"]: e["definition"] for e in metrics if e["kind"] == "metric"},
                         {e["MetricName"]: e["MetricExpr"] for e in self.entries("arch/x86/amdzen4/*") if "MetricExpr" in e})
        self.assertEqual(self.json("list", "--cpu", SRF, "--catalog", self.root, "cpu_operating_freq*")[0]["unit"], "GHz")


def vendor_pattern(name, cpu):
    """The vendor's names that one of ours adds up."""
    if ring := re.fullmatch(r"(LEFT|RIGHT|UP|DOWN|VERT)_(..)_(ALL_)?READ", name):
        way = {"DOWN": "DN", "VERT": "(UP|DN)"}.get(ring[1], ring[1])
        return rf"(HORZ|VERT)_RING_{ring[2]}_IN_USE\.{way}(_EVEN|_ODD)?"
    if lookup := re.fullmatch(r"LLC_(.*)_LOOKUP", name):
        later = {"ANY": "ALL", "DATA_READ": "DATA_RD", "REMOTE_SNOOP": "REMOTE_SNP"}
        return r"LLC_LOOKUP\." + (lookup[1] if cpu == SKX else later[lookup[1]])
    irregular = {"CHA_CLOCKTICKS": "CLOCKTICKS", "DIR_LOOKUP_SNP_NOSNP": r"DIR_LOOKUP\..*",
                 "DIR_LOOKUP_NOSNP": "DIR_LOOKUP.NO_SNP"}
    return irregular.get(name) or re.sub("_ALL$", r"\\..*", name).replace("_", ".")


if __name__ == "__main__":
    harness.main()
