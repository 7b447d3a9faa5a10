import io
import struct
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from breastfusion.errors import InputError
from breastfusion.imaging import unzipping
from breastfusion.imaging.region import Box
from breastfusion.imaging.source import stream_of as opened
from breastfusion.worklist.calls import add_call
from breastfusion.worklist.intake import gather, take_in
from breastfusion.worklist.listing import Filters, Listing, Order


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def read(content):
    with opened(content) as stream:
        return stream.read()


def described(gathered):
    return {c.name: (read(c.image), [*map(read, c.masks)], c.truth) for c in gathered.cases}


def test_a_zip_is_read_like_a_folder():
    files = {
        "set/Benign/1.png": b"b",
        "set/Benign/1_mask.png": b"bm",
        "set/malignant/1.png": b"m",
        "set/IM0001": b"d",
        "set/2_mask.png": b"orphan",
        "set/ages.csv": b"id,age\n1,50",
        "set/inner.zip": zipped({"x.png": b"x"}),
        "__MACOSX/set/._1.png": b"litter",
        "set/DICOMDIR": b"litter",
    }
    gathered = gather([("cases", zipped(files)), ("1.png", b"loose")])
    assert described(gathered) == {
        "set/Benign/1.png": (b"b", [b"bm"], "benign"),
        "set/malignant/1.png": (b"m", [], "malignant"),
        "set/IM0001": (b"d", [], None),
        "1.png": (b"loose", [], None),
    }
    assert {name for name, _ in gathered.left_out} == {
        "set/2_mask.png",
        "set/ages.csv",
        "set/inner.zip",
    }


@pytest.mark.parametrize("packing", ["loose", "together", "beside"])
def test_a_manifest_finds_its_files_however_they_come(packing):
    manifest = "Image;Mask;Label;box\nimages\\A.png;masks/a.png.m;M;\nimages/b.png;;0;1,2,30,40\n"
    files = {"images/a.png": b"a", "masks/a.png.m": b"am", "images/b.png": b"b", "c.png": b"c"}
    table = {"cases.csv": manifest.encode("utf-8-sig")}
    uploads = {
        "loose": {name.split("/")[-1]: data for name, data in (files | table).items()},
        "together": {"z.zip": zipped({f"top/{k}": v for k, v in (files | table).items()})},
        "beside": {"z.zip": zipped(files)} | table,
    }[packing]
    gathered = gather(uploads.items())
    assert list(described(gathered).values()) == [
        (b"a", [b"am"], "malignant"),
        (b"b", [], "benign"),
    ]
    assert gathered.cases[1].settings.boxes == (Box(1, 2, 30, 40),)
    assert [name[-5:] for name, _ in gathered.left_out] == ["c.png"]


def test_a_file_is_never_given_the_label_of_its_namesake():
    manifest = b"image,label\nbenign/1.png,B\nmalignant/1.png,M"
    gathered = gather([("m.csv", manifest), ("1.png", b"which?")])
    assert gathered.cases == []
    assert ["share its name" in reason for _, reason in gathered.left_out] == [True, True]


def test_an_uploaded_manifest_reaches_no_file_on_the_server(tmp_path):
    (own := tmp_path / "own.png").write_bytes(b"own")
    (table := tmp_path / "m.csv").write_text(f"image\n{own}\n../../../..{own}\nabsent.png")
    assert gather([("m.csv", table.read_bytes())]).cases == []
    typed = gather(place=table)
    assert read(typed.cases[0].image) == b"own"
    assert typed.left_out[-1][0] == "absent.png"


def test_a_faulty_manifest_adds_nothing():
    files = {"m.csv": b"image,label\na.png,bening", "a.png": b"a"}
    with pytest.raises(InputError, match=r"Row 2.*not a label"):
        gather([("z.zip", zipped(files))])


def with_entry(content, offset, form, value):
    place = content.rindex(b"PK\x01\x02") + offset
    return content[:place] + struct.pack(form, value) + content[place + struct.calcsize(form) :]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"a": b"a"})[:-9], "damaged or cut short"),
        (with_entry(zipped({"a": b"a"}), 24, "<I", 4_200_000_000), "unpacks to 4 GB"),
        (with_entry(zipped({"a": b"a"}), 8, "<H", 1), "password"),
        (zipped({"a": b"a"}, zipfile.ZIP_BZIP2), "another method"),
        (zipped(dict.fromkeys("abcd", b"")), "over 3 files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_zip_is_named_and_stops_no_other_file(content, cause, monkeypatch):
    monkeypatch.setattr(unzipping, "MAX_FILES", 3)
    gathered = gather([("z.zip", content), ("good.png", b"g")])
    assert list(described(gathered)) == ["good.png"]
    assert cause in dict(gathered.left_out)["z.zip"]


def test_no_name_or_size_in_a_zip_is_trusted(store, tmp_path):
    content = zipped({"../../../out.png": b"a", "liar.png": bytes(10**6)})
    receipt = take_in(store, gather([("z.zip", with_entry(content, 24, "<I", 10))]))
    assert (receipt.added, [name for name, _ in receipt.left_out]) == (1, ["liar.png"])
    assert [path.name for path in store.folder.glob("cases/*/*")] == ["image"]
    assert list(tmp_path.rglob("out.png")) == []


def test_blind_cases_lose_their_order_and_a_second_go_adds_nothing(store):
    gathered = gather([(f"{index}.png", bytes([index])) for index in range(14)])
    assert take_in(store, gathered, blind=True).added == 14
    assert take_in(store, gathered).already_there == 14
    numbers = Listing(store, None).numbers(Filters(order=Order.ADDED))
    order = [store.record(number).image.read_bytes()[0] for number in numbers]
    assert order != sorted(order) == list(range(14))


GOOD = zipped({"m.csv": b"image\na.png", "a.png": b"a" * 50})


@settings(max_examples=300)
@given(st.dictionaries(st.integers(4, len(GOOD) - 1), st.integers(0, 255), min_size=1, max_size=4))
def test_a_damaged_zip_gives_its_true_content_or_a_known_error(changes):
    content = bytes(changes.get(index, byte) for index, byte in enumerate(GOOD))
    try:
        found = described(gather([("z.zip", content)]))
    except (InputError, *unzipping.DAMAGE):
        return
    assert all(image in (b"a" * 50, b"") for image, _, _ in found.values())


def test_listed_cases_that_become_blind_lose_their_order_too(store):
    gathered = gather([(f"{index}.png", bytes([index])) for index in range(14)])
    take_in(store, gathered)
    add_call(store, 1, "A", "BI-RADS 2", "", earlier=0)

    assert take_in(store, gathered, blind=True).already_there == 14

    entries = Listing(store, "B").entries(Filters(order=Order.ADDED))
    order = [store.record(entry.number).image.read_bytes()[0] for entry in entries]
    assert order != sorted(order) == list(range(14))
    assert all(entry.hidden for entry in entries)
    assert [entry.number for entry in entries] == [1, *range(15, 28)]
