"""A slide's tiles and its map, for the viewer. `AccessControl` stands before these addresses."""

import re
import secrets
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import cv2
import numpy as np
import streamlit as st
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit.url_util import make_url_path

from breastfusion.analysis.review import Review
from breastfusion.errors import InputError
from breastfusion.imaging.region import Box
from breastfusion.imaging.slides.slide import Slide
from breastfusion.records.slide import SlideFindings
from pages.components.server import SLIDES, route_of

TILE_SIDE = 256

_QUALITY = 88
_ADDRESS = re.compile(rf"{SLIDES}([\w-]+)/(?:map|(\d\d?)/(\d{{1,7}})_(\d{{1,7}})\.jpg)", re.ASCII)

# An address cannot be guessed, and ends when no session holds its slide or review any more.
_served: WeakValueDictionary[str, Slide | Review] = WeakValueDictionary()
_tokens: WeakKeyDictionary[Slide | Review, str] = WeakKeyDictionary()


def address_of(shown: Slide | Review) -> str:
    """Below it are a slide's tiles, or a review's `map`."""
    token = _tokens.setdefault(shown, secrets.token_urlsafe(24))
    _served[token] = shown
    return make_url_path(st.get_option("server.baseUrlPath"), f"{SLIDES}{token}")


def map_data(found: SlideFindings) -> dict[str, Any]:
    """A tile is its box, its percentage or -1, and why it was skipped or 0."""
    percent = np.rint(100 * np.nan_to_num(found.scores, nan=-0.01))
    return {
        "tiles": np.column_stack([found.boxes, percent, found.skipped]).astype(int).tolist(),
        "thresholds": [100 * found.thresholds.lower, 100 * found.thresholds.higher],
        "done": found.done,
    }


@dataclass
class SlideTiles:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (route := route_of(scope)).startswith(SLIDES):
            return await self.app(scope, receive, send)
        response = await run_in_threadpool(_response, route)
        return await response(scope, receive, send)


def _response(route: str) -> Response:
    asked = _ADDRESS.fullmatch(route)
    shown = _served.get(asked[1]) if asked else None
    if asked and isinstance(shown, Review) and asked[2] is None:
        return JSONResponse(shown.progress and map_data(shown.progress))
    if asked and isinstance(shown, Slide) and asked[2] is not None:
        halvings, column, row = map(int, asked.groups()[1:])
        side = TILE_SIDE << min(halvings, 20)
        box = Box(0, 0, side, side).moved(column * side, row * side).clipped(shown.shape)
        if min(box.width, box.height) > 0:
            try:
                picture = shown.read(box, TILE_SIDE / side)
            except InputError as error:
                return PlainTextResponse(str(error), 422)
            jpeg = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1]
            return Response(jpeg.tobytes(), media_type="image/jpeg")
    return PlainTextResponse("There is no such tile.", 404)
