"""Failures that a user can act on. Each message is a whole sentence, fit to show as it is."""

import traceback
from typing import Self

# Stands for an error that nobody foresaw, whose own message may name a patient.
ANALYSIS_FAILED = "The analysis failed. The log has the cause."


class BreastFusionError(Exception):
    """The base of every error that pages and the command line show without a traceback."""

    def noted(self, note: str) -> Self:
        """With addresses and settings for whoever installs the product. No page shows them."""
        self.add_note(note)
        return self

    @property
    def in_full(self) -> str:
        return "\n".join([str(self), *getattr(self, "__notes__", ())])


class InputError(BreastFusionError):
    """An image, mask, box or table cannot be used."""


class RegionTooSmallError(InputError):
    """A region holds too few pixels to measure."""


class OtherFrameError(InputError):
    """A mask has nothing on the frame that was read. `frame`, from 0, is one that it marks."""

    def __init__(self, read: int, frame: int) -> None:
        super().__init__(read, frame)
        self.read, self.frame = read, frame

    def __str__(self) -> str:
        return (
            f"The mask has no outline on frame {self.read + 1}. Choose a frame that it was drawn "
            f"on, such as frame {self.frame + 1}."
        )


class StoppedError(BreastFusionError):
    """Long work was broken off, since nobody waits for it any more."""

    def __str__(self) -> str:
        return "The analysis was stopped. Reload the page to go on with it."


class ModelError(BreastFusionError):
    """A model folder or a backbone's weights are missing or damaged."""


class MissingExtraError(BreastFusionError):
    """An optional dependency is needed and not installed."""


class ClusterError(BreastFusionError):
    """A Dask cluster cannot be reached, or failed."""


class ArchiveError(BreastFusionError):
    """The DICOMweb archive is set up wrongly, cannot be reached, or refused a request."""


class StoreError(BreastFusionError):
    """The case store cannot be used, or no longer holds a case."""


class ConflictError(StoreError):
    """Another tab saved first."""


class WriteError(StoreError):
    """The store's disk is full, or takes no writing for another reason."""


def failed_import(error: Exception) -> BreastFusionError | None:
    """What to say if `error` arose in loading a library, which may raise any type as it loads."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    modules = [
        each.f_globals.get("__name__") for each in frames if each.f_code.co_name == "<module>"
    ]
    if not modules and not isinstance(error, ImportError):
        return None
    library = modules[-1] if modules else "a library"
    cause = " ".join(str(error).split()).rstrip(".")
    return BreastFusionError(
        f"Importing {library} failed ({type(error).__name__}: {cause}). Fix that, or install "
        "BreastFusion again."
    )
