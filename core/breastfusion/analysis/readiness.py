"""What has to be downloaded before the product works with no network, and downloading it."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from breastfusion.analysis.warming import WARM_UP
from breastfusion.cards import read_card, shipped_models
from breastfusion.datasets.download import USUAL_BYTES, breast_folder, download_breast
from breastfusion.errors import BreastFusionError, ModelError
from breastfusion.networks.shipped import SHIPPED_WEIGHTS, ShippedWeights
from breastfusion.once import downloads

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Models:
    title: str
    purpose: str
    weights: tuple[ShippedWeights, ...]

    @property
    def missing_megabytes(self) -> int:
        return sum(each.megabytes for each in self.weights if not each.is_downloaded)

    @property
    def share_done(self) -> float | None:
        """None unless it is being downloaded, as the first analysis also does by itself."""
        shares = dict(downloads)
        if not any(each.origin in shares for each in self.weights):
            return None
        done = sum(w.megabytes * shares.get(w.origin, w.is_downloaded) for w in self.weights)
        return done / sum(each.megabytes for each in self.weights)

    def fetch(self) -> None:
        """Also verifies those that are here. The hub's client shows the progress itself."""
        for each in self.weights:
            each.locate()


class RealCases:
    title = "Real cases"
    purpose = "256 ultrasound cases, for the guided tour"

    def __init__(self) -> None:
        self.share_done: float | None = None

    @property
    def missing_megabytes(self) -> int:
        return 0 if breast_folder().exists() else USUAL_BYTES // 10**6

    def fetch(self) -> None:
        try:
            download_breast(lambda share: setattr(self, "share_done", share))
        finally:
            self.share_done = None


Part = Models | RealCases
REAL_CASES = RealCases()


def model_parts() -> tuple[Models, Models]:
    """The default models' weights, and those that only the published methods need."""
    default, published = set[str](), set[str]()
    for folder in shipped_models().values():
        # Whoever loads a damaged model reports it.
        with suppress(ModelError):
            card = read_card(folder)
            (published if card.paper else default).update(card.backbones)

    def weights(origins: set[str]) -> tuple[ShippedWeights, ...]:
        return tuple(each for origin, each in SHIPPED_WEIGHTS.items() if origin in origins)

    return (
        Models("Main models", "To analyse any image", weights(default)),
        Models("Published methods", "For Compare models", weights(published - default)),
    )


def all_parts() -> list[Part]:
    """The most needed first."""
    main, published = model_parts()
    return [main, REAL_CASES, published]


class BackgroundDownload:
    """One for the process, so that it goes on whatever page is open."""

    def __init__(self) -> None:
        self.thread: threading.Thread | None = None
        # Why the last attempt failed, by a part's title.
        self.problems: dict[str, str] = {}
        self._lock = threading.Lock()

    @property
    def running(self) -> bool:
        return self.thread is not None and self.thread.is_alive()

    def start(self, parts: Sequence[Part]) -> None:
        with self._lock:
            if not self.running:
                self.problems = {}
                self.thread = threading.Thread(target=self._fetch, args=(parts,), daemon=True)
                self.thread.start()

    def _fetch(self, parts: Sequence[Part]) -> None:
        for part in parts:
            # One that fails stops no other, since a firewall may block only one publisher.
            try:
                part.fetch()
            except BreastFusionError as error:
                _log.warning(error.in_full)
                self.problems[part.title] = str(error)
            if isinstance(part, Models) and not part.missing_megabytes:
                WARM_UP.retry()


DOWNLOAD = BackgroundDownload()
