from dataclasses import replace

from breastfusion.records.cautions import Cautions, TrainingOverlap
from breastfusion.records.kinds import FindingKind
from breastfusion.worklist.result_files import packed, unpacked
from tests.stored_cases import model_in, result_of


def test_kinds_and_cautions_come_back_as_fields(tmp_path):
    cautions = Cautions(
        provenance="Synthetic.",
        no_skill=True,
        other_detector=True,
        file=("Of the file.",),
        outlines=("Of the mask.",),
        annotated=True,
        assumed_height_mm=267,
        caveat="Of the model.",
        empty_heat_map=True,
        tiles=3,
    )
    result = result_of(
        model_in(tmp_path / "model"),
        0.8,
        cautions=cautions,
        overruled="Unfamiliar.",
        training_overlap=TrainingOverlap(same_image=False),
    )
    result = result.with_findings([replace(result.findings[0], kind=FindingKind.PATCH)])
    (path := tmp_path / "result.npz").write_bytes(packed(result))

    read = unpacked(path)

    assert read.findings[0].kind is FindingKind.PATCH
    assert read.cautions == cautions
    assert read.warnings == result.warnings and len(read.warnings) == 12
    assert read.to_dict()["findings"][0]["kind"] == "patch"
