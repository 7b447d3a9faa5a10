"""Writing a model folder whole, or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from breastfusion.cards import CARD, EXPLANATIONS, HISTORY, PAPER_PROTOCOL, VARIANTS, read_card
from breastfusion.errors import InputError

SCRATCH_PREFIX = ".training-"


def require_free(out: Path) -> None:
    if out.is_file() or (out.exists() and any(out.iterdir()) and not (out / CARD).exists()):
        raise InputError(f"{out} holds files that are not a model. Choose a new or empty folder.")


@contextmanager
def staging(out: Path, recipe: str, modality: str | None) -> Iterator[Path]:
    """A run that fails or is stopped leaves an earlier model in `out` as it was."""
    require_free(out)
    card = read_card(out) if (out / CARD).exists() else None
    if card and (card.recipe, card.modality) != (recipe, modality):
        raise InputError(f"{out} holds another kind of model. Choose a new or empty folder.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=out.parent)
    except OSError as error:
        raise InputError(f"Cannot write to {out.parent}: {error.strerror}.") from error
    with scratch:
        folder = Path(scratch.name, out.name)
        folder.mkdir()
        yield folder
        out.mkdir(exist_ok=True)
        fresh = [path.replace(out / path.name) for path in folder.iterdir()]
        # An earlier run's figures must not pass for this one's.
        studies = list(out.glob("study-*.csv"))
        notes = [f"{path.stem.removeprefix('study-')}.json" for path in studies]
        others = [out / name for name in (*notes, PAPER_PROTOCOL, HISTORY, EXPLANATIONS, VARIANTS)]
        for stale in {*studies, *others} - set(fresh):
            stale.unlink(missing_ok=True)
