"""Made-up sysfs trees of PMUs, with the formats that the kernel gives each generation."""

DEVICES = "sys/bus/event_source/devices"
CONTROL = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23"}
INTEL_CORE = {**CONTROL, "any": "config:21", "cmask": "config:24-31", "offcore_rsp": "config1:0-63",
              "ldlat": "config1:0-15", "frontend": "config1:0-23"}
AMD_CORE = {**CONTROL, "event": "config:0-7,32-35", "cmask": "config:24-31"}
BOX = {**CONTROL, "thresh": "config:24-31"}
SKX_CHA = {**BOX, "tid_en": "config:19", "filter_tid": "config1:0-8", "filter_state": "config1:17-26",
           "filter_rem": "config1:32", "filter_loc": "config1:33", "filter_all_op": "config1:35",
           "filter_nm": "config1:36", "filter_not_nm": "config1:37", "filter_opc0": "config1:41-50",
           "filter_opc1": "config1:51-60", "filter_nc": "config1:62", "filter_isoc": "config1:63"}
WIDE_CHA = {**BOX, "umask": "config:8-15,32-57"}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n")


def add_pmu(root, name, number, formats, events=None, **files):
    write(root / DEVICES / name, {"type": number, **files, **{f"format/{k}": v for k, v in formats.items()},
                                  **{f"events/{k}": v for k, v in (events or {}).items()}})


def set_cpu(root, cpu):
    vendor, family, model, stepping = cpu.split("-")
    write(root, {"proc/cpuinfo": f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\n"
                                 f"model\t\t: {int(model, 16)}\nstepping\t: {int(stepping, 16)}"})
