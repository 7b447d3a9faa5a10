import pytest

from breastfusion.datasets import discovery
from breastfusion.datasets.class_folders import images_and_masks
from breastfusion.datasets.discovery import find_cases
from breastfusion.errors import InputError


@pytest.fixture
def found(tmp_path):
    def find(*names, under=""):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return {case.name: case for case in find_cases(tmp_path / under)}

    return find


@pytest.mark.parametrize(
    ("name", "label", "split", "patient"),
    [
        ("BENIGN/a.png", "benign", None, None),
        ("1_Malignant masses/a.png", "malignant", None, None),
        ("Non-Cancer/a.png", "benign", None, None),
        ("not malignant/a.png", None, None, None),
        ("benign_vs_malignant/a.png", None, None, None),
        ("Training/cancer/images/a.png", "malignant", "train", None),
        ("val/normal/a.png", "normal", "train", None),
        ("benign/test/P7/study 1/a.png", "benign", "test", "P7"),
        ("my cohort/benign/40X/a.png", "benign", None, None),
        ("1/a.png", None, None, None),
    ],
)
def test_what_the_folders_tell(name, label, split, patient, found):
    case = found(name)[name]
    assert (case.label, case.split, case.patient) == (label, split, patient)


def test_codes_are_classes_only_as_a_pair(found):
    cases = found("train/0/a.png", "train/1/P1/b.png").values()
    assert [(c.label, c.patient) for c in cases] == [("benign", None), ("malignant", "P1")]
    cases = found("train/2/c.png").values()
    assert [(c.label, c.subtype) for c in cases] == [(None, "0"), (None, "1"), (None, "2")]


def test_patients_above_the_classes(found):
    cases = found(*(f"P{n}/{kind}/a.png" for n in range(5) for kind in ("benign", "malignant")))
    assert (cases["P3/malignant/a.png"].patient, cases["P3/benign/a.png"].patient) == ("P3", "P3")


def test_one_class_folder_alone(found):
    assert found("benign/a.png", under="benign")["a.png"].label == "benign"


def test_masks_in_a_folder_of_their_own(found, tmp_path):
    cases = found(
        *("images/benign/a.png", "masks/benign/a.png", "masks/malignant/a.png"),
        *("malignant/b.jpg", "malignant/masks/b_mask.png", "__MACOSX/malignant/b.jpg"),
    )
    assert {name: case.masks for name, case in cases.items()} == {
        "images/benign/a.png": (tmp_path / "masks/benign/a.png",),
        "malignant/b.jpg": (tmp_path / "malignant/masks/b_mask.png",),
    }


def test_only_folders_outside_the_classes_count_towards_the_limit(found, monkeypatch):
    monkeypatch.setattr(discovery, "MAX_FOLDERS", 4)
    assert len(found(*(f"benign/P{n}/a.png" for n in range(9)))) == 9
    with pytest.raises(InputError, match="over 4 folders"):
        found("a/b/c/d.png")


@pytest.mark.parametrize(
    "kinds",
    [
        ("CC", "MLO"),
        ("L-CC", "RMLO"),
        ("left", "Right breast"),
        ("US", "mammogram"),
        ("H&E", "Ki-67"),
        ("fibroadenoma", "Ductal carcinoma"),
        ("BI-RADS 3", "site 2"),
        ("2019", "2020"),
        ("north", "south"),
    ],
)
@pytest.mark.parametrize(
    "layout", ["{label}/{kind}/P{n}.png", "{label}/{kind}/P{n}/a.png", "P{n}/{kind}/{label}/a.png"]
)
def test_a_kind_of_image_is_not_a_patient(layout, kinds, found):
    patients = {
        layout.format(label=("benign", "malignant")[n % 2], kind=kind, n=n): f"P{n}"
        for n in range(10)
        for kind in kinds
    }
    assert {name: case.patient for name, case in found(*patients).items()} == patients


@pytest.mark.parametrize(
    ("names", "patients"),
    [
        (["benign/CC/P1.png"], [None]),
        (["benign/CC/7.png", "benign/MLO/7.png"], ["7", "7"]),
        (["benign/Doe_L_CC.png", "malignant/Doe_R_MLO.png"], ["Doe", "Doe"]),
        (["benign/P7 left/a.png", "benign/P7_RCC/a.png"], ["P7", "P7"]),
        (["benign/cyst/1.png", "benign/lipoma/1.png"], [None, None]),
        (["train/benign/CC/1.png", "test/benign/CC/1.png"], [None, None]),
        (["benign/Doe/p1.png", "benign/Doe/p2.png"], ["Doe", "Doe"]),
    ],
)
def test_what_the_names_tell_of_patients(names, patients, found):
    assert [case.patient for case in found(*names).values()] == patients


def test_a_surname_may_look_like_a_stain(found):
    cases = found(*(f"benign/{name}/a.png" for name in ("He", "Li", "Wu", "Xu", "Yu")))
    assert cases["benign/He/a.png"].patient == "He"


def test_a_folder_is_not_a_public_set_by_its_name(found):
    assert found("BUSI/benign/a.png", under="BUSI")["benign/a.png"].source != "BUSI"


def test_masks_go_with_their_images():
    names = ["a.png", "a_mask.png", "a_mask_1.png", "lone_mask.png", "b.dcm"]
    expected = {"a.png": ("a_mask.png", "a_mask_1.png"), "lone_mask.png": (), "b.dcm": ()}
    assert images_and_masks(names) == expected
    namesakes = ["a.png", "a.jpg", "a_mask.png"]
    assert images_and_masks(namesakes) == dict.fromkeys(namesakes, ())
