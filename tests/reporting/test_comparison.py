import io
from dataclasses import replace

import numpy as np
from PIL import Image

from breastfusion.analysis.matching import Outcome
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box
from breastfusion.records.kinds import FindingKind
from breastfusion.records.result import Result, Status
from breastfusion.reporting.comparison import comparison_table, readings_of, shared_cautions
from breastfusion.reporting.pdf import comparison as picture
from tests.captures import turned_mammogram
from tests.compared import LEFT, RIGHT, SCAN, WHOLE, compared, outcome

MIXED = compared(
    both=outcome({LEFT: 0.9, RIGHT: 0.3}, pooled=0.95),
    left=outcome({LEFT.moved(2, 2): 0.1}, overruled="It is unfamiliar."),
    patches=outcome({RIGHT: 0.7}, FindingKind.PATCH),
    breast=outcome({WHOLE: 0.5}, FindingKind.VIEW, segmentation=None),
    broken=Outcome(Result("", Status.ERROR, "It has no weights.")),
)


def said(readings):
    return [(each.summary.probability if each.summary else None, each.scope) for each in readings]


def rows_of(*images, **options):
    head, *rows = comparison_table(images, **options)
    return [dict(zip(head, row, strict=True)) for row in rows]


def test_every_number_is_for_the_chosen_lesion_or_says_what_it_is_for():
    readings = readings_of(MIXED, MIXED.places[1])
    assert said(readings) == [
        ("30%", "This lesion"),
        (None, ""),
        ("70%", "A central patch, not the whole lesion"),
        ("50%", "The whole breast, not this lesion"),
        (None, ""),
    ]
    assert (readings[1].headline, readings[4].headline) == ("Did not mark it", "Failed")
    assert [f.region.box for f in readings[0].drawn.findings] == [RIGHT]
    assert readings[0].of_image.probability == "95%"
    assert shared_cautions(readings)[0].startswith("left: Analysed on request")
    assert said(readings_of(MIXED, None))[:3] == [
        ("95%", "The whole image"),
        ("10%", "Lesion 1"),
        ("70%", "A patch of lesion 2"),
    ]


def test_a_tile_is_told_from_a_larger_one_and_from_the_pooled_answer():
    halves = {Box(0, 0, 150, 100): 0.2, Box(150, 0, 300, 100): 0.7}
    quarters = {Box(x, 0, x + 75, 100): 0.9 - x / 1000 for x in (0, 75, 225)}
    tissue = compared(
        coarse=outcome(halves, FindingKind.TILE, pooled=0.45),
        fine=outcome(quarters, FindingKind.TILE),
    )
    assert said(readings_of(tissue, None)) == [
        ("45%", "All 2 tiles together"),
        ("90%", "The highest of 3 tiles"),
    ]
    assert said(readings_of(tissue, tissue.places[0])) == [
        ("20%", "A different tile that overlaps this one"),
        ("90%", "This tile"),
    ]


def test_the_table_has_a_row_for_each_place_and_model_and_names_no_file_unasked():
    rescored = {MIXED.runs_on(MIXED.places[1])["left"]: outcome({RIGHT: 0.4})}
    rows = rows_of(replace(MIXED, rescored=rescored))

    assert len(rows) == 3 * 5 + 1
    wanted = ("place", "x0", "outlined_by", "probability_malignant", "image_probability_malignant")
    assert [tuple(row[name] for name in wanted) for row in rows if row["model"] == "left"] == [
        ("Whole image", None, None, 0.1, 0.1),
        ("Lesion 1", 22, "left", 0.1, 0.1),
        ("Lesion 2", 200, None, None, 0.1),
        ("Lesion 2", 200, "both", 0.4, 0.1),
    ]
    assert {row["model"] for row in rows if row["forced"]} == {"left"}
    assert {row["probability_malignant"] for row in rows if row["model"] == "patches"} == {None}
    assert "Müller" not in str(rows)
    assert rows_of(MIXED, identify=True)[0]["file"] == "Müller.png"


def test_the_picture_hides_names_and_fine_strokes_unless_asked(monkeypatch):
    readings = readings_of(MIXED, MIXED.places[0], scan=SCAN)
    name = f"breastfusion-{SCAN.digest[:10]}-lesion-1-forced.comparison.png"
    assert picture.picture_name(readings) == name
    drawn = Image.open(io.BytesIO(picture.comparison_png(readings, identify=True)))
    assert drawn.format == "PNG" and drawn.width > 2000

    monkeypatch.setattr(picture, "typeset", lambda _, *given, png: given)
    hidden, named = (picture.comparison_png(readings, identify=each) for each in (False, True))
    assert "Müller" in str(named[0]) and "Müller" not in str(hidden[0])
    assert hidden[0]["forced"]

    def grain(given):
        plain = Image.open(io.BytesIO(bytes(given[1]["figures"][4][0]["jpeg"])))
        return np.abs(np.diff(np.asarray(plain, float), axis=0)).mean()

    assert grain(hidden) < grain(named) / 2


def test_the_picture_shows_the_image_as_it_was_analysed(monkeypatch):
    monkeypatch.setattr(picture, "typeset", lambda _, content, pictures, png: pictures)
    plain, turned = (
        read_scan(turned_mammogram(SCAN.display, "L", "CC", across=each)) for each in (False, True)
    )
    # With odd sides, its ellipse is its own mirror image.
    upright = Box(20, 40, 71, 91)
    drawn = []
    for scan, box in ((plain, upright), (turned, upright.mirrored(WHOLE.width))):
        one = compared(only=outcome({box: 0.9}))
        readings = readings_of(one, one.places[0], scan=scan)
        drawn.append([picture.comparison_png(readings, identify=each) for each in (False, True)])
    assert drawn[0] == drawn[1]
