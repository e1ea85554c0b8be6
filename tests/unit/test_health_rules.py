"""Each rule of a GPU's health, with a fault and a healthy near miss. The lab has them under the real nvidia-smi."""

import re

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._health import faults, peers, readings, rules

from lab import paths
from support.health import GENERATION, REASON, WIDTH, nvlinks, report

SAMPLES = paths.OUTSIDE_DATA / "nvidia-smi"
BUSY = {f"{REASON}gpu_idle": "Not Active", "utilization/gpu_util": "98 %"}
T4, GEFORCE = {"product_name": "Tesla T4", **BUSY}, {"product_name": "NVIDIA GeForce RTX 4080", **BUSY}
JOINED = {"fabric/state": "Completed", "fabric/status": "Success"}
LICENSE, PAGES = "vgpu_software_licensed_product/license_status", "retired_pages/double_bit_retirement/retired_count"


def judged(*gpus, links="", table="", log=None, fabric_started=0, has_switch=False):
    health = readings.of_answers(report(*gpus), links, table, log, fabric_started)
    return faults.findings(rules.faults(health, has_switch=has_switch), "gpu-1")


def brief(findings):
    return [
        f"{finding['severity']} {finding['code']} {finding['remedy'].split()[0].rstrip(':,')}" for finding in findings
    ]


@pytest.mark.parametrize(
    ("fault", "near_miss", "expected"),
    [
        ({"ecc_errors/volatile/dram_uncorrectable": "1"}, {"ecc_errors/aggregate/dram_uncorrectable": "4"}, "error gpu-memory-error Reset"),
        ({"ecc_errors/volatile/sram_uncorrectable_secded": "1"}, {"ecc_errors/volatile/sram_correctable": "90"}, "error gpu-memory-error Reset"),
        ({"ecc_errors/volatile/double_bit/total": "2"}, {"ecc_errors/volatile/single_bit/total": "2"}, "error gpu-memory-error Reset"),
        ({"ecc_errors/aggregate/sram_threshold_exceeded": "Yes"}, {"ecc_errors/aggregate/sram_threshold_exceeded": "N/A"}, "error gpu-memory-error Replace"),
        ({"remapped_rows/remapped_row_pending": "Yes"}, {"remapped_rows/remapped_row_unc": "3"}, "error gpu-memory-error Reset"),
        ({"remapped_rows/remapped_row_failure": "Yes"}, {"remapped_rows": "N/A"}, "error gpu-memory-error Replace"),
        ({"retired_pages/pending_retirement": "Yes"}, {"retired_pages/pending_retirement": "No"}, "error gpu-memory-error Reset"),
        ({PAGES: "60"}, {PAGES: "59"}, "error gpu-memory-error Replace"),
        ({"ecc_errors/tpc_repair_pending": "Yes"}, {"ecc_errors/tpc_repair_pending": "No"}, "error gpu-memory-error Reset"),
        ({"ecc_errors/unrepairable_memory": "Yes"}, {"ecc_errors/unrepairable_memory": "N/A"}, "error gpu-memory-error Replace"),
        ({"gpu_recovery_action": "Reset"}, {"gpu_recovery_action": "None"}, "error gpu-reset-required Reset"),
        ({"gpu_recovery_action": "Drain P2P"}, {"gpu_recovery_action": "N/A"}, "error gpu-reset-required Reset"),
        ({"gpu_recovery_action": "Reboot"}, {"gpu_recovery_action": "Requested functionality has been deprecated"}, "error gpu-reset-required Reboot"),
        ({"gpu_recovery_action": "Recover IMEX Domain"}, {"gpu_recovery_action": "Insufficient Permissions"}, "error gpu-reset-required Restart"),
        ({"gpu_reset_status/drain_and_reset_recommended": "Yes"}, {"gpu_reset_status/reset_required": "No"}, "error gpu-reset-required Reset"),
        ({"temperature/gpu_temp": "GPU requires reset"}, {"fan_speed": "Unknown Error"}, "error gpu-reset-required Reset"),
        ({f"{REASON}hw_thermal_slowdown": "Active"}, {f"{REASON}sw_thermal_slowdown": "Active"}, "error gpu-throttled No"),
        ({"clocks_throttle_reasons/clocks_throttle_reason_hw_power_brake_slowdown": "Active"}, {f"{REASON}sw_power_cap": "Active"}, "error gpu-throttled No"),
        ({f"{REASON}hw_slowdown": "Active"}, {f"{REASON}sync_boost": "Active"}, "warning gpu-throttled No"),
        ({WIDTH: "8x"}, {**T4, WIDTH: "8x"}, "error pcie-link-degraded Reboot"),
        ({"product_name": "NVIDIA H200", WIDTH: "8x"}, {"product_name": "NVIDIA H200 NVL", WIDTH: "8x", **BUSY}, "error pcie-link-degraded Reboot"),
        ({"product_name": "NVIDIA B200", WIDTH: "1x"}, {"product_name": "NVIDIA GB200", WIDTH: "1x", **BUSY}, "error pcie-link-degraded Reboot"),
        ({**T4, WIDTH: "4x"}, {**T4, "product_name": "NVIDIA A10G", WIDTH: "8x"}, "warning pcie-link-degraded Unless"),
        ({**GEFORCE, WIDTH: "1x"}, {**GEFORCE, WIDTH: "1x", "performance_state": "P8"}, "warning pcie-link-degraded Unless"),
        ({**GEFORCE, GENERATION: "1"}, {**GEFORCE, GENERATION: "1", "utilization/gpu_util": "0 %"}, "warning pcie-link-degraded Unless"),
        ({**BUSY, GENERATION: "3"}, {GENERATION: "1"}, "warning pcie-link-degraded Unless"),
        ({"fabric/state": "In Progress"}, JOINED, "error fabric-not-ready Reset"),
        ({"fabric/state": "Not Started"}, {**GEFORCE, "fabric/state": "Not Started"}, "error fabric-not-ready Reset"),
        ({**JOINED, "fabric/status": "Insufficient Resources"}, {**JOINED, "fabric/status": "Not Supported"}, "error fabric-not-ready Reset"),
        ({**JOINED, "fabric/status": "Unknown Error"}, {**JOINED, "addressing_mode": "Unknown Error"}, "error fabric-not-ready Reset"),
        (dict.fromkeys(("temperature/gpu_temp", "performance_state"), "Unknown Error"), {"temperature/gpu_temp": "Unknown Error"}, "error gpu-reset-required Reset"),
        ({**JOINED, "fabric/health/summary": "Unhealthy"}, {**JOINED, "fabric/health/summary": "N/A"}, "error fabric-not-ready Reset"),
        ({**JOINED, "fabric/health/summary": "Limited Capacity"}, {**JOINED, "fabric/health/summary": "Healthy"}, "warning fabric-not-ready Reset"),
        ({"inforom_version/ecc_object": "Corrupted infoROM"}, {"inforom_version/ecc_object": "N/A"}, "error inforom-corrupt Reboot"),
        ({LICENSE: "Unlicensed (Restricted)"}, {LICENSE: "Licensed (Expiry: 2027-1-7 16:1:44 GMT)"}, "error vgpu-unlicensed No"),
        ({LICENSE: "Unlicensed (Unrestricted)"}, {LICENSE: "N/A"}, "warning vgpu-unlicensed No"),
        ({"ecc_mode/pending_ecc": "Disabled"}, dict.fromkeys(("ecc_mode/current_ecc", "ecc_mode/pending_ecc"), "Disabled"), "warning ecc-mode-pending Reboot"),
    ],
)  # fmt: skip
def test_a_fault_is_named_with_its_gpu_and_its_near_miss_is_not(fault, near_miss, expected):
    findings = judged(near_miss, fault)

    assert brief(findings) == [expected]
    assert findings[0]["cause"].startswith("GPU 0000:02:00.0: ")


def test_gpus_with_one_fault_share_a_finding_whose_command_names_them_all():
    (finding,) = judged(*[{"gpu_recovery_action": "Reset"}] * 2)

    assert "`nvidia-smi --gpu-reset -i 0000:01:00.0,0000:02:00.0`" in finding["remedy"]


@pytest.mark.parametrize(
    ("gpus", "address", "cause"),
    [(1, "", "GPU 0000:01:00.0: Its"), (2, "0000:02:00.0", "GPU 0000:02:00.0: Its"), (2, "\ufffd&W", "A GPU's")],
)
def test_only_the_plain_table_tells_of_a_wrong_checksum(gpus, address, cause):
    (finding,) = judged(*[{}] * gpus, table=f"WARNING: infoROM is corrupted at gpu {address}")

    assert finding["cause"].startswith(cause)


A100, BRIDGED = {"product_name": "NVIDIA A100-SXM4-80GB"}, {"product_name": "NVIDIA A100 80GB PCIe"}


@pytest.mark.parametrize(
    ("gpus", "links", "has_switch", "expected"),
    [
        pytest.param([JOINED] * 2, [(18, 0), (17, 1)], False, ["error"], id="one link"),
        pytest.param([JOINED] * 2, [(16, 2), (16, 2)], False, ["error"], id="the same on all, as for a dead switch"),
        pytest.param([A100] * 2, [(12, 0), (0, 0)], True, ["error"], id="all of one GPU's"),
        pytest.param([A100] * 4, [(12, 0), (12, 0), (11, 1), (11, 1)], False, ["error"], id="a board without a switch"),
        pytest.param([A100] * 2, [(0, 0)] * 2, True, ["warning"], id="switched off everywhere"),
        pytest.param([BRIDGED] * 2, [(12, 0), (8, 4)], False, ["warning"], id="a bridge"),
        pytest.param([JOINED], [(0, 0)], False, [], id="a virtual machine with one GPU"),
        pytest.param([A100] * 2, [(4, 8)] * 2, False, [], id="a virtual machine with half a board"),
        pytest.param(
            [{**A100, "mig_mode/current_mig": "Enabled"}, A100, A100], [(0, 0), (8, 4), (12, 0)], False, [], id="MIG"
        ),
        pytest.param(
            [{**A100, "mig_mode/current_mig": "Enabled"}, A100], [(0, 0), (12, 0)], True, [], id="MIG on a switch"
        ),
        pytest.param(
            [{**JOINED, "product_name": "NVIDIA GB200"}] * 2, [(16, 2)] * 2, False, ["error"], id="a rack's tray"
        ),
        pytest.param([JOINED] * 2, [(0, 0)] * 2, False, ["error"], id="all, in a fabric"),
        pytest.param([BRIDGED] * 3, [(4, 8), (4, 8), (0, 0)], False, [], id="one bridge, and a card with none"),
        pytest.param([{"product_name": "NVIDIA A800-SXM4-80GB"}] * 2, [(8, 4)] * 2, True, [], id="a model with fewer"),
    ],
)
def test_nvlinks(gpus, links, has_switch, expected):
    findings = judged(*gpus, links=nvlinks(*links), has_switch=has_switch)

    assert [finding["severity"] for finding in findings if finding["code"] == "nvlink-down"] == expected


def xid(number, text="x", address="PCI:0000:01:00"):
    return f"[ 500.123456] NVRM: Xid ({address}): {number}, pid=77, name=private, {text}\n"


LOADED = "[ 600.0] NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.178.04\n"
SXID = "[ 500.5] nvidia-nvswitch2: SXid (PCI:0000:85:00.0): {}, {}, Link 30 LTSSM Fault Up\n"
CHANGED = "GPU recovery action changed from {} to {}"


@pytest.mark.parametrize(
    ("log", "gpu", "expected"),
    [
        (xid(119), {}, ["error gpu-xid Reset"]),
        (xid(79, address="0000:01:00"), {}, ["error gpu-xid Reboot"]),
        (xid(79, address="PCI:0000:09:00"), {"gpu_recovery_action": "None"}, ["error gpu-xid Reboot"]),
        (xid(54), {"gpu_recovery_action": "None"}, ["error gpu-xid Shut"]),
        (xid(62, address="PCI:0000:01:00 GPU-I:05"), {}, ["error gpu-xid Reset"]),
        (xid(149, "NETIR_LINK_EVT Fatal XC0 i0 Link 00"), {}, ["error gpu-xid Reset"]),
        (xid(154, CHANGED.format("0x0 (None)", "0x2 (Node Reboot Required)")), {}, ["error gpu-xid Reboot"]),
        (LOADED + xid(119), {}, ["error gpu-xid Reset"]),
        (xid(119), {"gpu_recovery_action": "None"}, ["warning gpu-xid Unless"]),
        (xid(109), {}, ["warning gpu-xid No"]),
        (xid(999), {}, ["warning gpu-xid No"]),
        (xid(119) + LOADED, {}, ["info gpu-xid None"]),
        (xid(119) + xid(154, CHANGED.format("0x1 (GPU Reset Required)", "0x0 (None)")), {}, ["info gpu-xid None"]),
        (xid(48), {}, ["info gpu-xid None"]),
        ("".join(map(xid, (13, 31, 43, 45, 63, 68, 92, 94))), {}, []),
        (xid(145, "RLW_SRC_TRACK Nonfatal XC1 i0 Link 04"), {}, []),
        (SXID.format(20034, "Fatal"), {}, ["error nvswitch-sxid Reset"]),
        (SXID.format(12028, "Non-fatal"), {}, []),
    ],
)
def test_the_kernels_log(log, gpu, expected):
    findings = judged(gpu, log=log)

    assert brief(findings) == expected
    assert "private" not in str(findings)


@pytest.mark.parametrize(("started", "severity"), [(20, "error"), (700, "info")])
def test_a_fatal_sxid_stands_until_fabric_manager_restarts(started, severity):
    assert judged({}, log=SXID.format(20034, "Fatal"), fabric_started=started)[0]["severity"] == severity


def test_wear_changes_with_each_new_error_and_with_nothing_else():
    def wear(gpu, log=""):
        return rules.wear(readings.of_answers(report(gpu), log=log))

    assert wear({**BUSY, "temperature/gpu_temp": "80 C"}, xid(31)) == []
    assert (
        len({str(wear({"remapped_rows/remapped_row_corr": count}, log)) for count in "12" for log in ("", xid(120))})
        == 4
    )


def differing(*nodes, **changes):
    own = [
        peers.Peer(
            f"gpu-{number}",
            readings.of_answers(report(*gpus), nvlinks(*[(18, 0)] * len(gpus))),
            **changes.get(f"n{number}", {}),
        )
        for number, gpus in enumerate(nodes, 1)
    ]
    return [(finding["subject"], finding["cause"], finding["evidence"]) for finding in peers.findings(own)]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"vbios_version": "96.00.74"}, "VBIOS"),
        ({"ecc_mode/current_ecc": "Disabled"}, "ECC mode"),
        ({"gpu_power_readings/current_power_limit": "400.00 W"}, "power limit"),
        ({WIDTH: "8x"}, "PCIe lanes"),
    ],
)
def test_a_node_that_differs_from_its_peers_is_named_with_its_gpu(change, said):
    ((subject, cause, evidence),) = differing([{}, {}], [{}, change], [{}, {}])

    assert (subject, said in cause, "2 other nodes" in cause, evidence[0][:12]) == ("gpu-2", True, True, "0000:02:00.0")


def test_of_two_nodes_the_one_with_fewer_gpus_differs_unless_that_is_meant():
    assert [subject for subject, *_ in differing([{}], [{}, {}])] == ["gpu-1"]
    assert differing([{}], [{}, {}], n1={"has_expected_count": True}) == []
    assert differing([{}], [{}, {}], n1={"instance_type": "small"}) == []
    assert differing([T4], [{}, {}]) == []


def test_a_resting_card_does_not_differ_in_its_lanes():
    assert differing([GEFORCE], [GEFORCE], [{**GEFORCE, WIDTH: "4x", "performance_state": "P8"}]) == []


def test_fewer_nvlinks_or_rdma_ports_than_its_peers():
    def peer(name, links, ports):
        return peers.Peer(name, readings.of_answers(report(BRIDGED), nvlinks(links)), rdma_ports=ports)

    findings = peers.findings([peer("a", (12, 0), 8), peer("b", (8, 4), 8), peer("c", (12, 0), 7)])

    assert [(finding["subject"], finding["cause"].split()[3]) for finding in findings] == [
        ("c", "RDMA"),
        ("b", "NVLinks"),
    ]


@pytest.mark.skipif(not SAMPLES.exists(), reason="../shared has the output of real GPUs")
@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*/*.*")), ids=lambda path: path.name)
def test_a_real_healthy_gpu_has_no_fault(sample):
    text = sample.read_text()
    # The text captures have one report of an idle GPU, and one under load.
    for own in re.split("(?m)^(?==+NVSMI LOG)", text)[1:] if sample.suffix == ".txt" else [text]:
        if readings.smi_report.is_report(own):
            health = readings.of_answers(own, text.partition("$ nvidia-smi nvlink -s")[2])
            (gpu,) = health["gpus"]
            assert rules.faults(health) == []
            assert gpu.keys() >= {
                "name",
                "uuid",
                "vbios",
                "link_width",
                "link_generation",
                "is_slowed",
                "temperature",
                "power_limit",
            }
    assert gpu.get("nvlinks") == {"nvidia-h100-80": 18, "nvidia-geforce": 0}.get(sample.name[:14])
