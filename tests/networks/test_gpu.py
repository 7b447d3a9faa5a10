"""On made-up computers, since the tests have no GPU."""

import pytest

from breastfusion.networks import gpu

NVIDIA, AMD, INTEL = "0x10de", "0x1002", "0x8086"


@pytest.mark.parametrize(
    ("computer", "said"),
    [
        ({}, None),
        ({"card": INTEL}, None),
        ({"card": NVIDIA, "kind": "0x020000"}, None),
        ({"card": AMD}, "AMD GPU"),
        ({"system": "Darwin", "machine": "arm64"}, "Apple GPU"),
        ({"card": NVIDIA}, "driver is not installed"),
        ({"driver": True}, "`gpu` extra"),
        ({"driver": True, "system": "Windows"}, "WSL 2"),
        ({"driver": True, "backend": "torch"}, "torch back end"),
        ({"driver": True, "cuda": True, "visible": "-1"}, "hides it"),
        ({"driver": True, "cuda": True}, "could not start it"),
    ],
)
def test_the_reason_fits_the_computer(computer, said, tmp_path, monkeypatch):
    has = computer.get
    if has("card"):
        (device := tmp_path / "0000:01:00.0").mkdir()
        (device / "vendor").write_text(f"{has('card')}\n")
        (device / "class").write_text(f"{has('kind', '0x030200')}\n")
    monkeypatch.setattr(gpu, "_PCI_DEVICES", tmp_path)
    monkeypatch.setattr(gpu.platform, "system", lambda: has("system", "Linux"))
    monkeypatch.setattr(gpu.platform, "machine", lambda: has("machine", "x86_64"))
    monkeypatch.setattr(gpu.shutil, "which", lambda _: has("driver"))
    monkeypatch.setattr(gpu, "find_spec", lambda _: has("cuda"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", has("visible", "0"))
    reason = gpu.why_unused(has("backend", "tensorflow"))
    assert said in reason if said else reason is None
    in_vain = said in (None, "AMD GPU", "Apple GPU", "WSL 2", "hides it")
    assert gpu.may_be_usable(has("backend", "tensorflow")) is not in_vain
