"""Keeping patients' data out of the server's log and temporary folder."""

import logging
import traceback
from typing import Any

from starlette.formparsers import MultiPartParser
from streamlit import net_util

# These never have an image before them, and the operator needs their errors' words.
_HARMLESS = ("breastfusion.analysis.warming", "streamlit.web.server.starlette.starlette_auth")


def leave_no_traces() -> None:
    # No limit. An upload over 1 MB would otherwise pass through a temporary file.
    MultiPartParser.spool_max_size = 0
    logging.setLogRecordFactory(_discreet_record)
    # Streamlit would ask a website for it whenever another site's page tries to connect.
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]


def _discreet_record(*arguments: Any, **options: Any) -> logging.LogRecord:
    """An unforeseen error may quote a header or a file's name. Its kind and place are kept."""
    record = logging.LogRecord(*arguments, **options)
    if (record.name or "").startswith(_HARMLESS):
        return record
    if isinstance(record.args, tuple):
        record.args = tuple(
            type(each).__name__ if isinstance(each, Exception) else each for each in record.args
        )
    if record.exc_info and (error := record.exc_info[1]):
        record.exc_info, record.exc_text = None, _places_of(error)
    return record


def _places_of(error: BaseException, depth: int = 8) -> str:
    own = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
    earlier = error.__cause__ or error.__context__
    return f"{_places_of(earlier, depth - 1)}\nwhich led to\n{own}" if earlier and depth else own
