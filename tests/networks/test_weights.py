import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file

from breastfusion.errors import ModelError
from breastfusion.networks import weights

ABSENT = weights.HubWeights("example/absent", "0" * 40)


def test_a_chosen_folder_is_read(tmp_path, monkeypatch):
    (tmp_path / ABSENT.hub_id).mkdir(parents=True)
    save_file({"w": np.arange(3.0)}, tmp_path / ABSENT.hub_id / weights.FILE_NAME)
    monkeypatch.setenv(weights.FOLDER_VARIABLE, str(tmp_path))
    assert ABSENT.load()["w"].tolist() == [0, 1, 2]


def test_with_no_network_and_no_copy_the_error_says_what_to_do(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match=r"example/absent.*Connect.*BREASTFUSION_WEIGHTS"):
        ABSENT.load()
    assert not weights.downloads


def test_a_download_reports_its_progress(monkeypatch):
    seen = []

    def download(hub_id, name, *, revision, tqdm_class):
        with tqdm_class(total=4, disable=True) as bar:
            for _ in range(2):
                bar.update(2)
                seen.append(weights.downloads[hub_id])
        return name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    ABSENT.locate()
    assert seen == [0.5, 1.0]
