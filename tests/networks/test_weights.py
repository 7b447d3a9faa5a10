import hashlib
import os
import re
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save, save_file

from breastfusion.errors import ModelError
from breastfusion.networks import weights
from tests.orthanc import serving

ABSENT = weights.HubWeights("example/absent", "0" * 40)
CONTENT = save({"w": np.arange(3.0)})
SHA256 = hashlib.sha256(CONTENT).hexdigest()
HALF = CONTENT[:-16] + bytes(16)
LOAD = f"""
import huggingface_hub  # as Keras does, which may be loaded first
from breastfusion.networks.weights import HubWeights, ModelError
try:
    print({ABSENT!r}.load()["w"])
except ModelError as error:
    print(error.in_full)
"""


def load_from(answer, home):
    """What a new process says, and asks of the hub. The client reads its settings on import."""
    asked = []

    def hub(handler):
        asked.append(f"{handler.command} {handler.path}")
        answer(handler)

    with serving(hub) as url:
        inherited = os.environ.keys() & {"SYSTEMROOT", "PYTHONPATH"}
        environment = {name: os.environ[name] for name in inherited}
        environment |= {"HF_ENDPOINT": url.rpartition("/")[0], "HF_HOME": str(home)}
        command = [sys.executable, "-c", LOAD]
        said = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return said.stdout.strip(), asked


def with_the_file(handler, content=CONTENT):
    handler.send_response(200)
    headers = {"X-Repo-Commit": ABSENT.revision, "ETag": SHA256, "Content-Length": len(CONTENT)}
    for name, value in headers.items():
        handler.send_header(name, str(value))
    handler.end_headers()
    handler.wfile.write(content if handler.command == "GET" else b"")


def test_a_chosen_folder_is_read(tmp_path, monkeypatch):
    (tmp_path / ABSENT.origin).mkdir(parents=True)
    save_file({"w": np.arange(3.0)}, tmp_path / ABSENT.origin / weights.FILE_NAME)
    monkeypatch.setenv(weights.FOLDER_VARIABLE, str(tmp_path))
    assert ABSENT.load()["w"].tolist() == [0, 1, 2]


def test_with_no_network_and_no_copy_the_error_says_what_to_do(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match=r"Connect.*\n.*example/absent.*BREASTFUSION_WEIGHTS"):
        ABSENT.load()
    assert not weights.downloads


def test_the_hub_is_asked_for_the_file_alone_and_only_once(tmp_path):
    said, asked = load_from(with_the_file, tmp_path)
    assert said == "[0. 1. 2.]"
    assert all(each.endswith(f"{ABSENT.revision}/{weights.FILE_NAME}") for each in asked)
    assert load_from(with_the_file, tmp_path) == (said, [])


def test_a_hub_that_cannot_be_reached_is_not_tried_again_and_again(tmp_path):
    said, asked = load_from(lambda _: None, tmp_path)
    assert "Connect to the internet" in said
    assert len(asked) == 1


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_network(tmp_path):
    (tmp_path / "hub").touch()
    assert re.search("cannot be saved.*\n.*HF_HOME", load_from(with_the_file, tmp_path)[0])


def test_deleting_the_damaged_file_that_the_error_names_mends_it(tmp_path):
    load_from(with_the_file, tmp_path)
    next(tmp_path.rglob(weights.FILE_NAME)).write_bytes(b"damaged")
    said, _ = load_from(with_the_file, tmp_path)
    Path(re.search("at (.*) are damaged", said)[1]).unlink()
    assert load_from(with_the_file, tmp_path)[0] == "[0. 1. 2.]"


def test_a_downloads_progress_never_falls_back(tmp_path, monkeypatch):
    seen = []

    def download(hub_id, name, *, revision, tqdm_class):
        # The client has a bar for the bytes received, and one for those written.
        with tqdm_class(total=4) as received, tqdm_class(total=4) as written:
            for bar, count in ((received, 2), (written, 1), (written, 3)):
                bar.update(count)
                seen.append(weights.downloads[hub_id])
        (tmp_path / name).write_bytes(CONTENT)
        return tmp_path / name

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda _: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    ABSENT.locate()
    assert seen == [0.5, 0.5, 1.0]


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.setenv(weights.FOLDER_VARIABLE, str(tmp_path))
    (tmp_path / ABSENT.origin).mkdir(parents=True)
    return tmp_path / ABSENT.origin / weights.FILE_NAME


def test_pinned_weights_are_refused_until_the_copy_is_whole(copy):
    pinned = replace(ABSENT, sha256=SHA256)
    copy.write_bytes(HALF)
    with pytest.raises(ModelError, match=f"damaged.*must be {SHA256}"):
        pinned.load()
    copy.write_bytes(CONTENT)
    assert pinned.load()["w"].tolist() == [0, 1, 2]


def test_a_download_and_the_hubs_cache_are_held_to_the_hubs_checksum(tmp_path):
    assert f"must be {SHA256}" in load_from(partial(with_the_file, content=HALF), tmp_path)[0]
    said, asked = load_from(with_the_file, tmp_path)
    assert (f"must be {SHA256}" in said, asked) == (True, [])


def test_weights_with_no_checksum_are_refused_if_half_written_or_changed_in_use(copy):
    values = np.arange(1.0, 10_000)
    save_file({"w": np.where(values < 5000, values, 0)}, copy)
    with pytest.raises(ModelError, match="zeros"):
        ABSENT.load()
    save_file({"w": values}, copy)
    assert ABSENT.load()["w"].all()
    save_file({"w": -values}, copy)
    with pytest.raises(ModelError, match="have changed"):
        ABSENT.load()


def test_keras_cache_is_held_to_keras_checksum(tmp_path, monkeypatch):
    from breastfusion.networks.runtime import keras

    cached = tmp_path / "example.h5"
    monkeypatch.setattr(keras.utils, "get_file", lambda *_, **__: cached)
    published = weights.KerasWeights("Example", cached.name, hashlib.md5(CONTENT).hexdigest())
    cached.write_bytes(HALF)
    with pytest.raises(ModelError, match="md5"):
        published.locate()
    cached.write_bytes(CONTENT)
    assert published.locate() == cached
