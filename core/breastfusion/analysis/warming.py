"""Loading the models in the background, once for the process. Importing this loads nothing."""

import logging
import threading

from breastfusion.errors import BreastFusionError, failed_import
from breastfusion.once import downloads

_log = logging.getLogger(__name__)


class WarmUp:
    def __init__(self) -> None:
        self.finished = False
        self._started = False
        self._lock = threading.Lock()
        self.device: str | None = None
        # Why a model could not be loaded.
        self.problem: str | None = None

    def start(self) -> None:
        with self._lock:
            if not self._started:
                self._started = True
                threading.Thread(target=self._load, name="warm-up", daemon=True).start()

    def retry(self) -> None:
        with self._lock:
            if self.finished and self.problem:
                self._started, self.finished, self.problem = False, False, None
        self.start()

    def _load(self) -> None:
        try:
            from breastfusion.analysis import analyzer
            from breastfusion.datasets.phantoms import SAMPLES
            from breastfusion.imaging.scan import Modality
            from breastfusion.networks.runtime import device_name

            self.device = device_name()
            # Those of the first page's samples come first, in its order.
            for modality in dict.fromkeys([*(each.modality for each in SAMPLES), *Modality]):
                analyzer.warm_up(modality)
        except BreastFusionError as error:
            _log.warning(error.in_full)
            self.problem = str(error)
        except Exception as error:
            _log.exception("The models could not be loaded.")
            unknown = "The models could not be loaded. The server's log has the cause."
            self.problem = str(failed_import(error) or unknown)
        finally:
            self.finished = True


def download_under_way() -> float | None:
    """The fraction done of the file of weights that is being fetched."""
    return next(iter(dict(downloads).values()), None)


WARM_UP = WarmUp()
