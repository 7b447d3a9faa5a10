"""Who may see the pages, and what they may use."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from streamlit.errors import StreamlitSecretNotFoundError

from breastfusion.errors import BreastFusionError, InputError
from breastfusion.locations import DATA_VARIABLE, DEMO_VARIABLE, is_loopback
from pages.components.internals import page_request

BROWSER_COOKIE = "breastfusion_browser"

_PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")
_NEEDED = ("redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url")
# Whoever guesses the cookie's secret can sign in as anyone.
_SECRET_LENGTH = 32


class SignInError(BreastFusionError):
    """Sign-in is set up in part, or wrongly. Strangers read the message, so it quotes no value."""


@dataclass(frozen=True)
class Visitor:
    # Why she is shown no page.
    refusal: str | None = None
    can_sign_in: bool = False
    signed_in: bool = False
    # Her entry in the list of allowed users.
    identity: str | None = None
    # A random value that her browser keeps until it is closed, the same in all its tabs.
    browser: str | None = field(default=None, repr=False)


def is_demo() -> bool:
    """A demo's visitors are strangers: store nothing, and offer nothing from the server's disk."""
    return os.environ.get(DEMO_VARIABLE) == "1"


def visitor() -> Visitor:
    """Of the page that is being drawn."""
    who = admit(exposure(*page_request()), st.user.to_dict)
    return replace(who, browser=browser_id(st.context.cookies))


def browser_id(cookies: Mapping[str, str]) -> str | None:
    value = str(cookies.get(BROWSER_COOKIE))
    return value if re.fullmatch("[0-9a-f]{64}", value) else None


def exposure(address: str | None, peer: str | None, headers: Mapping[str, str]) -> str | None:
    """A sentence on how the dashboard is open to others, or None where it is not.

    `address` is the one listened on. Streamlit gives no `peer` for this computer.
    """
    sent = {name.lower(): value.lower() for name, value in headers.items()}
    if not is_loopback(address):
        return "This server listens beyond localhost."
    if any(name.startswith(_PROXY_HEADERS) for name in sent) or (peer and not is_loopback(peer)):
        return "This page was reached through a proxy."
    # A website can point its own name at this computer, and so reach a server on localhost.
    host = sent.get("host", "")
    origin = sent.get("origin", host).rpartition("://")[2]
    if not is_loopback(urlsplit(f"//{host}").hostname) or origin != host:
        return "This page was reached under a name other than localhost."
    return None


def admit(exposed: str | None, read_claims: Callable[[], Mapping[str, Any]]) -> Visitor:
    """The one rule for pages, images, downloads and uploads.

    Once sign-in is set up, everyone needs it: a proxy's visitors can look like local ones.
    """
    if is_demo():
        return Visitor()
    try:
        allowed = _allowed_users()
    except SignInError as error:
        return Visitor(f"{error} No case is shown until the operator has fixed that.")
    if allowed is None:
        if exposed:
            return Visitor(f"{exposed} No sign-in is set up, so no case is shown.")
        return Visitor()
    claims = read_claims()
    if claims.get("is_logged_in") is not True:
        return Visitor("This server shows cases only to readers who sign in.", can_sign_in=True)
    (emails, subjects), email, account = allowed, claims.get("email"), claims.get("sub")
    # Some providers send the word.
    verified = email and claims.get("email_verified") in (True, "true")
    # Never a name from the claims, which many providers let their users choose.
    if name := subjects.get(str(account or "")):
        return Visitor(signed_in=True, identity=name)
    if verified and _folded(str(email)) in emails:
        return Visitor(signed_in=True, identity=_folded(str(email)))
    if verified:
        cause = f"{email} is not on this server's list of allowed users."
    else:
        cause = "Your sign-in gives no verified e-mail address, and your account is not listed."
    return Visitor(f"{cause} To be added, give the operator your id: {account}", signed_in=True)


def typed_path(text: str) -> str:
    """A path copied from a file manager comes in quotes."""
    return text.strip().strip("\"'")


def check_place(place: Path) -> None:
    """For a path that a visitor typed. Only on her own computer is every folder hers to read."""
    if not visitor().signed_in:
        return
    offered = os.environ.get(DATA_VARIABLE)
    # Not Path.resolve, which raises for a loop of links.
    if not offered or not Path(os.path.realpath(place)).is_relative_to(os.path.realpath(offered)):
        raise InputError(
            "A shared server opens only the folder that its operator named with --data. "
            "Upload your files instead."
        )


def _allowed_users() -> tuple[set[str], Mapping[str, str]] | None:
    """E-mail addresses, and names by the provider's id. None where no sign-in is set up."""
    try:
        secrets = st.secrets.to_dict()
    except StreamlitSecretNotFoundError as error:
        if error.error_id == "no-secrets-found":
            return None
        # Streamlit takes this for no settings, which behind a proxy could let anyone in.
        raise SignInError("The server's secrets.toml is not valid TOML.") from error
    except UnicodeDecodeError as error:
        raise SignInError("The server's secrets.toml is not UTF-8 text.") from error
    except OSError as error:
        raise SignInError("The server's secrets.toml cannot be opened by its account.") from error
    if "auth" not in secrets and "access" not in secrets:
        return None
    auth, access = (_table(secrets, name) for name in ("auth", "access"))
    if missing := [name for name in _NEEDED if not auth.get(name)]:
        raise SignInError(f"In the server's secrets.toml, [auth] lacks {', '.join(missing)}.")
    if len(str(auth["cookie_secret"])) < _SECRET_LENGTH:
        raise SignInError(f"The server's cookie_secret needs {_SECRET_LENGTH} random characters.")
    emails, subjects = access.get("emails", []), _table(access, "subjects")
    listed = [*emails, *subjects, *subjects.values()] if isinstance(emails, list) else []
    if not listed or not all(isinstance(each, str) and each.strip() for each in listed):
        raise SignInError(
            "The server has no list of allowed users. In its secrets.toml, [access] needs one "
            'such as emails = ["reader@example.org"].'
        )
    return {_folded(email.strip()) for email in emails}, subjects


def _table(settings: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    table = settings.get(name, {})
    if not isinstance(table, Mapping):
        raise SignInError(f"In the server's secrets.toml, {name} has to be a table.")
    return table


def _folded(email: str) -> str:
    """In ASCII alone: the Kelvin sign, for one, would become another person's k."""
    return email.encode().lower().decode()
