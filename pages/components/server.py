"""What the server does outside the pages, for which Streamlit checks no sign-in."""

import asyncio
import gc
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import cli_util, config
from streamlit.url_util import make_url_path
from streamlit.web.server import server_util

from breastfusion.imaging.slides.files import remove_copies, sweep
from pages.components import unsaved
from pages.components.access import BROWSER_COOKIE, admit, browser_id, exposure, is_demo
from pages.components.internals import drop_ended_sessions, release_if_ended, user_claims

# In megabytes: one file, and all that the demo's open sessions have been sent.
DEMO_FILE_LIMIT = 200
DEMO_TOTAL_LIMIT = 1000

_TIDY_SECONDS = 20

SLIDES = "slides/"
_UPLOADS = "_stcore/upload_file/"
_PRIVATE = ("media/", "_stcore/", SLIDES)
# The page that turns a visitor away needs these. It comes by WebSocket, and checks for itself.
_PUBLIC = ("_stcore/health", "_stcore/host-config")
_NO_CACHE = {"Cache-Control": "private, no-store"}


@dataclass
class AccessControl:
    """Holds images, slides, downloads and uploads to the pages' rule, before any body is read."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = route_of(scope)
        if not route.startswith(_PRIVATE) or route in _PUBLIC:
            return await self.app(scope, receive, send)
        request = Request(scope)
        peer = request.client.host if request.client else None
        exposed = exposure(config.get_option("server.address"), peer, request.headers)
        if refusal := admit(exposed, lambda: user_claims(request.cookies)).refusal:
            return await _refusal(403, refusal)(scope, receive, send)
        return await self.app(scope, receive, _with_headers(send, _NO_CACHE))


@dataclass
class DemoUploadLimit:
    """A session may keep all that it is sent, so an upload counts until its session has ended."""

    app: ASGIApp
    # Bytes, by session.
    arriving: Counter[str] = field(default_factory=Counter)
    arrived: Counter[str] = field(default_factory=Counter)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = route_of(scope)
        if not (is_demo() and route.startswith(_UPLOADS) and scope["method"] == "PUT"):
            return await self.app(scope, receive, send)
        headers = Request(scope).headers
        if "transfer-encoding" in headers:
            return await _refusal(411, "An upload has to state its length.")(scope, receive, send)
        size = int(headers.get("content-length", 0))
        if size > min(DEMO_FILE_LIMIT * 2**20, self._room()):
            why = (
                f"A demo takes files of up to {DEMO_FILE_LIMIT} MB, and {DEMO_TOTAL_LIMIT} MB "
                "from all its visitors together. Choose a smaller file, or try again later."
            )
            return await _refusal(413, why)(scope, receive, send)
        upload = Counter({route.removeprefix(_UPLOADS).partition("/")[0]: size})
        self.arriving += upload
        try:
            return await self.app(scope, receive, send)
        finally:
            self.arriving -= upload
            self.arrived += upload

    def _room(self) -> int:
        for session in filter(release_if_ended, list(self.arrived)):
            del self.arrived[session]
        return DEMO_TOTAL_LIMIT * 2**20 - self.arriving.total() - self.arrived.total()


@dataclass
class BrowserCookie:
    """Gives a browser the random value by which the pages know it again after a reload."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            request = Request(scope)
            if "text/html" in request.headers.get("accept", "") and not browser_id(request.cookies):
                # Not Strict, which would give her a new value on the way back from signing in.
                cookie = f"{BROWSER_COOKIE}={secrets.token_hex(32)}; Path=/; HttpOnly; SameSite=Lax"
                secure = "; Secure" if scope["scheme"] == "https" else ""
                send = _with_headers(send, _NO_CACHE | {"Set-Cookie": cookie + secure})
        await self.app(scope, receive, send)


@asynccontextmanager
async def lifespan(_: st.App) -> AsyncIterator[None]:
    sweep()
    # Streamlit does this for a plain script only.
    if not config.get_option("server.headless"):
        host = server_util.get_display_address(config.get_option("server.address") or "localhost")
        cli_util.open_browser(server_util.get_url(host))
    tidying = asyncio.create_task(_let_go_of_images())
    yield
    tidying.cancel()
    remove_copies()


async def _let_go_of_images() -> None:
    """On time, even while nobody uses the server."""
    while True:
        await asyncio.sleep(_TIDY_SECONDS)
        if drop_ended_sessions() | unsaved.drop_expired():
            # They lie in cycles of references.
            gc.collect()


def route_of(scope: Scope) -> str:
    """An HTTP request's path below `server.baseUrlPath`."""
    base = make_url_path(config.get_option("server.baseUrlPath"), "")
    return scope["path"].removeprefix(base).lstrip("/") if scope["type"] == "http" else ""


def _refusal(status: int, why: str) -> PlainTextResponse:
    return PlainTextResponse(why, status, _NO_CACHE)


def _with_headers(send: Send, headers: Mapping[str, str]) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            sent = MutableHeaders(scope=message)
            del sent["Cache-Control"]
            for name, value in headers.items():
                sent.append(name, value)
        await send(message)

    return sending
