"""Who may see the pages, and what they may use."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import streamlit as st

from breastfusion.errors import InputError
from breastfusion.locations import DATA_VARIABLE, DEMO_VARIABLE
from pages.components.exposure import exposure
from pages.components.sign_in import SignInError, allowed_users, has_verified_email

BROWSER_COOKIE = "breastfusion_browser"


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
    return replace(admit(exposure(), st.user.to_dict), browser=browser_id(st.context.cookies))


def browser_id(cookies: Mapping[str, str]) -> str | None:
    value = str(cookies.get(BROWSER_COOKIE))
    return value if re.fullmatch("[0-9a-f]{64}", value) else None


def admit(exposed: str | None, read_claims: Callable[[], Mapping[str, Any]]) -> Visitor:
    """The one rule for pages, images, downloads and uploads.

    Once sign-in is set up, everyone needs it: a proxy's visitors can look like local ones.
    """
    if is_demo():
        return Visitor()
    try:
        allowed = allowed_users()
    except SignInError as error:
        return Visitor(f"{error} No case is shown until its operator has mended that.")
    if allowed is None:
        if exposed:
            return Visitor(f"{exposed} No sign-in is set up, so no case is shown.")
        return Visitor()
    claims = read_claims()
    if claims.get("is_logged_in") is not True:
        return Visitor("This server shows cases only to readers who sign in.", can_sign_in=True)
    if identity := allowed.reader_of(claims):
        return Visitor(signed_in=True, identity=identity)
    email = claims.get("email")
    if email and has_verified_email(claims):
        cause = f"{email} is not on this server's list of allowed users."
    else:
        cause = "Your sign-in gives no verified e-mail address, and your account is not listed."
    account = claims.get("sub")
    return Visitor(f"{cause} To be added, give the operator your id: {account}", signed_in=True)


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
