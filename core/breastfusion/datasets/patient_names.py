"""Which folders and file names of loose images stand for a patient, and which for a kind."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from breastfusion.datasets.folds import MIN_PATIENTS

# Ways to picture one patient: sides, views, planes, modalities and stains.
_ASPECT = re.compile(
    r"""(?<![^\W\d_])(?:
        (?:l|r|lt|rt|left|right)?(?:cc|mlo|ml|lmo?|xcc[lm]?)|l|r|lt|rt|left|right|bilateral|views?
        |cranio.?caudal|medio.?lateral|oblique|lateral|spot|(?:anti.?)?radial|transverse|sagittal
        |longitudinal|trans|sag|mg|mammo(?:grams?|graphy)?|ffdm|dbt|tomo(?:synthesis)?|cesm|us|usg
        |ultrasounds?|sonography|b.?mode|doppler|elastography|histo(?:logy|pathology)?
        |he|h.?(?:&|and).?e|h.e|ihc|her.?2|ki.?67|er|pr|(?:stain|breast)s?|\d+x
    )(?![^\W\d_])""",
    re.IGNORECASE | re.VERBOSE,
)
# What many patients share: a diagnosis, a grade, a place, a maker, or a step of the work.
_KIND = re.compile(
    r"""(?<![^\W\d_])(?:
        \w*(?:carcin|aden|papill|lip|sarc|lymph|hamart|h.?emat)omas?|adenosis|phyllodes|cysts?
        |fibrocystic|ductal|lobular|mucinous|papillary|tubular|medullary|invasive|in.?situ|[dl]cis
        |i[dl]c|tnbc|luminal|triple|hyperplasia|atypia|calc(?:s|ifications?)?|distortions?
        |asymmetry|dense|fatty|density|acr|bi.?rads|grade|stage|(?:sub)?type|site|hospital|clinic
        |cent(?:er|re)|scanner|ge|siemens|hologic|philips|fuji(?:film)?|toshiba|canon|samsung
        |fold|batch|part|year|cohort|raw|originals?|(?:pre)?processed|resized|augmented|cropped
        |crops|rois?|patches|tiles|full|others?|masse?s?|lesions|tumou?rs
    )(?![^\W\d_])""",
    re.IGNORECASE | re.VERBOSE,
)
_ID = re.compile(r"(?<![^\W_])(?:patient|subject|subj?|pat|pt|p)[ _-]?\d{1,6}(?!\d)", re.IGNORECASE)
_YEAR = re.compile(r"(?:19|20)\d\d")

Folders = tuple[str, ...]


def patient_folders(images: Mapping[Path, Folders], classes: Collection[str]) -> set[Folders]:
    """Of the folders that lead to the images, those that may be a patient's, each by its path."""
    inside, parents = defaultdict(set), defaultdict(set)
    for folders in images.values():
        for depth, name in enumerate(folders):
            if name not in classes:
                inside[folders[:depth]].add(name)
                parents[name].update(set(folders[:depth]).intersection(classes))
    found = set()
    for parent, names in inside.items():
        kinds = {name for name in names if _is_kind(name)}
        words = {name for name in names if _YEAR.fullmatch(name) or not re.search(r"\d", name)}
        if len(names) > 1 and all(name in words and len(parents[name]) > 1 for name in names):
            # Not every patient has lesions of two classes.
            kinds = names
        elif 2 * len(kinds) > len(names):
            kinds |= words
        elif len(names) >= MIN_PATIENTS:
            # Among patients, "He" is a surname and "CC" initials.
            kinds = set()
        found |= {(*parent, name) for name in names - kinds}
    return found


def patient_in_folder(name: str) -> str:
    """So that `P7 left` and `P7_RCC` are one patient."""
    return _without_aspects(name) or name


def patients_in_files(images: Mapping[Path, Folders]) -> dict[Path, str]:
    """Where names join images: by an id such as `P7`, or by being alike but for the view."""
    ids = {path: found[0].upper() for path in images if (found := _ID.search(path.stem))}
    names, shown = {}, defaultdict(list)
    for path, folders in images.items():
        aspects = tuple(_ASPECT.findall("/".join((*folders, path.stem)).lower()))
        if path not in ids and aspects:
            names[path] = _without_aspects(path.stem)
            shown[names[path], aspects].append(path)
    if any(len(paths) > 1 for paths in shown.values()):
        # The numbers start again in each folder.
        names = {
            path: "/".join(filter(None, (*map(_without_aspects, images[path]), name)))
            for path, name in names.items()
            if name
        }
    patients = {path: name for path, name in (ids | names).items() if name}
    # A name that joins no two images may as well be an image's.
    return patients if len(set(patients.values())) < len(patients) else {}


def _is_kind(name: str) -> bool:
    return not _without_aspects(name) or bool(_KIND.search(name) and not _ID.search(name))


def _without_aspects(name: str) -> str:
    rest = _ASPECT.sub("", name)
    return name if rest == name else re.sub(r"[\W_]+", "_", rest).strip("_")
