"""The computer's fonts and Typst's own, and what they can print."""

import json
import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import typst
from fontTools.ttLib import TTFont
from fontTools.unicodedata import script, script_name

# Most computers have one of the first two, whose letters are equally wide. Typst brings the last.
_PREFERRED = ("Arial", "Liberation Sans", "Noto Sans", "DejaVu Sans", "Libertinus Serif")
# Typst's own fonts have these.
_SURE = re.compile("[\n -~\u00a1-\u00ff–—\u2018’“”…−]*")
_SPELLED = re.compile(r"\[U\+([0-9A-F]{4,5})\]")
_TRIAL = b"""
#set document(date: datetime(year: 2000, month: 1, day: 1))
#set text(font: json(bytes(sys.inputs.families)), fallback: false)
#sys.inputs.text #parbreak() #strong(sys.inputs.text)
"""
# They steer shaping and direction, and have no ink.
_INVISIBLE = re.compile("[\n\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufe00-\ufe0f]")
# What joins the character before it, besides combining marks: joiners, skin tones, voicing.
_ATTACHED = re.compile("[\u200c\u200d\uff9e\uff9f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
# Scripts that break only at spaces. Without a break, a long run would leave the page.
_UNBROKEN = re.compile(r"[!-~\u00a1-\u02ff\u0370-\u058f]{40}(?=\w)")


@cache
def fonts() -> typst.Fonts:
    return typst.Fonts()


@cache
def families() -> list[str]:
    """In the order in which they are tried. macOS's hidden ones include a font of empty boxes."""
    found = {name for name in fonts().families() if not name.startswith((".", "LastResort"))}
    others = sorted(found - {*_PREFERRED}, key=lambda n: ("Sans" not in n, "Mono" in n, n))
    return [name for name in _PREFERRED if name in found] + others


def printable(text: str) -> str:
    """A character that no font has is spelled out as its code point, never as an empty box."""
    text = _spelled_unless(_is_text, text)
    if _prints(text):
        return text
    return "".join(map(_printable_cluster, _clusters(text)))


def drawable(text: str) -> str:
    """The same for a chart, which has only the fonts of `files_for`."""
    return _spelled_unless(
        lambda each: _is_text(each) and (_INVISIBLE.match(each) or _file_with(each)), text
    )


def files_for(text: str) -> list[Path]:
    """The main font, and then one for each character that it lacks."""
    return list(dict.fromkeys(filter(None, map(_file_with, "a" + _INVISIBLE.sub("", text)))))


def unprinted_note(text: str) -> str | None:
    """What to tell the reader of a `printable` text in which characters are spelled out."""
    spelled = [chr(int(number, 16)) for number in _SPELLED.findall(text)]
    if not spelled:
        return None
    note = "Characters that this report cannot print stand as their Unicode numbers, in brackets."
    scripts = {script_name(script(each)) for each in spelled} - {"Common", "Inherited", "Unknown"}
    if not scripts:
        return note
    return (
        f"{note} The computer that made it has no font for them ({', '.join(sorted(scripts))}). "
        "Install one, such as Noto's, and start BreastFusion again."
    )


def paragraphs(text: str) -> list[dict[str, str]]:
    """Each line with its direction, and with the language that chooses among Han forms."""
    language = "en"
    for tag, letters in (("zh", "\u3400-\u9fff"), ("ko", "\uac00-\ud7af"), ("ja", "\u3040-\u30ff")):
        if re.search(f"[{letters}]", text):
            language = tag
    lines = _UNBROKEN.sub(lambda run: run[0] + "\u200b", text).splitlines()
    return [{"text": line, "dir": _direction(line), "lang": language} for line in lines]


def _direction(line: str) -> str:
    """That of the first letter, as in a browser's text box."""
    kinds = (kind for kind in map(unicodedata.bidirectional, line) if kind in ("L", "R", "AL"))
    return "ltr" if next(kinds, "L") == "L" else "rtl"


def _spelled_unless(is_kept: Callable[[str], object], text: str) -> str:
    text = unicodedata.normalize("NFC", "\n".join(text.replace("\t", " ").splitlines()))
    return "".join(each if is_kept(each) else f"[U+{ord(each):04X}]" for each in text)


def _is_text(character: str) -> bool:
    unusable = unicodedata.category(character) in ("Cc", "Cs", "Co") or character == "\ufeff"
    return character == "\n" or not unusable


def _prints(text: str) -> bool:
    """Only Typst knows what its fonts hold, and which of them may go into a PDF/A file."""
    if _SURE.fullmatch(text):
        return True
    inputs = {"families": json.dumps(families()), "text": text}
    try:
        typst.compile(_TRIAL, font_paths=fonts(), sys_inputs=inputs, pdf_standards="a-2b")
    except typst.TypstError:
        return False
    return True


def _clusters(text: str) -> list[str]:
    """Each letter with its marks, which have to come from one font."""
    clusters: list[str] = []
    for before, character in zip(" " + text, text, strict=False):
        attached = before == "\u200d" or _ATTACHED.match(character) or _INVISIBLE.match(character)
        if clusters and (attached or unicodedata.category(character).startswith("M")):
            clusters[-1] += character
        else:
            clusters.append(character)
    return clusters


@lru_cache(maxsize=4096)
def _printable_cluster(cluster: str) -> str:
    """A mark that no font has with its letter stands alone."""
    if _prints(cluster):
        return cluster
    if len(cluster) == 1:
        return _spelled_unless(lambda _: False, cluster)
    apart = "\u200b".join(map(_printable_cluster, cluster))
    return apart if _prints(apart) else _spelled_unless(_SURE.fullmatch, cluster)


@lru_cache(maxsize=4096)
def _file_with(character: str) -> Path | None:
    return next((path for path in _font_files() if ord(character) in _covered(path)), None)


@cache
def _font_files() -> list[Path]:
    """The most regular face of each family, and the one that matplotlib brings."""
    import matplotlib

    def oddness(font: typst.FontInfo) -> tuple[bool, int, float]:
        return font.style != "normal", abs(font.weight - 400), abs(font.stretch - 1)

    faces = sorted(fonts().fonts(), key=oddness, reverse=True)
    files = {face.family: Path(face.path) for face in faces if face.path and not face.index}
    own = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    files.setdefault("DejaVu Sans", own)
    return [files[name] for name in dict.fromkeys([*_PREFERRED, *families()]) if name in files]


@cache
def _covered(path: Path) -> frozenset[int]:
    with TTFont(path, fontNumber=0, lazy=True) as font:
        # matplotlib cannot draw a font of pictures, as most emoji are.
        if "cmap" not in font or any(table in font for table in ("CBDT", "sbix", "COLR")):
            return frozenset()
        # Glyphs by number, since looking up the names of 65,000 takes seconds.
        font.setGlyphOrder([str(number) for number in range(font["maxp"].numGlyphs)])
        return frozenset(font.getBestCmap() or ())
