import json

import numpy as np
import pytest
from PIL import Image

from breastfusion import analyze
from breastfusion.cli.main import main
from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.writing import png_bytes
from tests.handmade import dicom_source


def command(capsys, *arguments):
    main([*map(str, arguments), "--json"])
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("form", ["dicom", "deep", "colour"])
def test_analyze_gives_what_the_radiomics_command_gives(form, tmp_path, capsys):
    pixels, inside = PHANTOMS[0].draw()
    image, mask = tmp_path / "image", tmp_path / "mask.png"
    mask.write_bytes(png_bytes(inside))
    if form == "dicom":
        image.write_bytes(dicom_source(pixels, PixelSpacing=[0.1, 0.2]))
    elif form == "deep":
        Image.fromarray(pixels.astype(np.uint16) * 13).save(image, "PNG")
    else:
        Image.fromarray(np.dstack([pixels, pixels, pixels // 2])).save(image, "PNG")

    analysed = command(
        capsys, "analyze", image, "--mask", mask, "--modality", "ultrasound", "--force"
    )

    assert analysed["radiomics"] == command(capsys, "radiomics", image, "--mask", mask)["radiomics"]
    area = inside.sum() * (0.02 if form == "dicom" else 1)
    assert analysed["radiomics"]["original_shape2D_PixelSurface"] == pytest.approx(area)
    assert len(analysed["model_inputs"]) > 1000
    assert not analysed["model_inputs"].keys() & analysed["radiomics"].keys()


def test_a_found_outline_is_measured_as_its_written_mask_is(phantom_files, tmp_path, capsys):
    image = phantom_files["ultrasound"][0]
    result = analyze(image, force=True, out=tmp_path)

    assert len(result.findings) == 1
    measured = command(capsys, "radiomics", image, "--mask", result.files["mask"])
    assert result.radiomics == measured["radiomics"]
