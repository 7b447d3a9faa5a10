"""What can go wrong with the case store."""

from breastfusion.errors import BreastFusionError


class StoreError(BreastFusionError):
    """The case store cannot be used, or no longer holds a case."""


class ConflictError(StoreError):
    """Another tab saved first."""


class WriteError(StoreError):
    """The disk is full, or takes no writing for another reason."""
