"""Requests to the archive: whom they trust, how they sign in, and when they are made again."""

import logging
import re
import ssl
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any, cast

import requests
from dicomweb_client import DICOMwebClient
from pydicom.uid import ExplicitVRLittleEndian
from requests.adapters import DEFAULT_CA_BUNDLE_PATH, HTTPAdapter
from requests.auth import HTTPBasicAuth
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from breastfusion.archive.settings import PREFIX, ArchiveSettings
from breastfusion.errors import ArchiveError, BreastFusionError

RETRIES, LONGEST_WAIT_SECONDS = 4, 20
NOT_DICOMWEB = "The archive's reply is not DICOMweb. Ask the operator to check its address."

_BUSY = (408, 429, 502, 503, 504)
# What archives answer to a request in a form that they do not take.
_DECLINED = (400, 406, 415, 501)
_RECEIPTS = ("application/dicom+json", "application/dicom+xml")
# As it is held, or else uncompressed. AWS documents only the bare file, which is no standard.
_FILES = tuple(
    f"{kind}; transfer-syntax={syntax}"
    for syntax in ("*", ExplicitVRLittleEndian)
    for kind in ('multipart/related; type="application/dicom"', "application/dicom")
)

_LOST = "The connection to the archive failed or was cut off. Try again when it is back."
_REFUSALS = {
    401: "The archive did not accept the user, password or token. Ask the operator to check them, "
    "or to renew the token.",
    403: "The archive does not allow this for the account in use, or its token has expired. "
    "Ask the operator.",
    404: "The archive does not have that. It may have been deleted, or the address is wrong.",
    413: "The archive finds the request too large. In a search, give the patient ID.",
    **{
        status: f"The archive is busy or down (HTTP status {status}), after {RETRIES + 1} tries. "
        "Try again later."
        for status in _BUSY
    },
}
# By OpenSSL's words.
_CERTIFICATE_FAULTS = {
    "certificate has expired": "The archive's certificate has expired. Ask the operator.",
    "mismatch, certificate is not valid": "The archive's certificate was issued for another "
    f"name. Ask the operator to use that name in {PREFIX}URL.",
    "CERTIFICATE_VERIFY_FAILED": "The archive's certificate is not trusted. If the hospital "
    f"signed it, ask the operator to name its authority's certificate in {PREFIX}CA.",
}

# They log addresses, which hold what was searched for, and servers' warnings.
logging.getLogger("dicomweb_client").setLevel(logging.CRITICAL)
for _name in ("connection", "connectionpool", "util.retry"):
    logging.getLogger(f"urllib3.{_name}").addFilter(lambda line: "/studies" not in str(line.args))
# Of the bare file, although it was asked for.
warnings.filterwarnings("ignore", "message sent by origin server", module="dicomweb_client")


class Connection:
    def __init__(self, settings: ArchiveSettings) -> None:
        self.settings = settings
        self._token = settings.token

    @contextmanager
    def client(self) -> Iterator[DICOMwebClient]:
        """A failure inside is an ArchiveError that names no patient, address or secret."""
        settings = self.settings
        with _in_words(), _Session(self) as session:
            # Nothing goes to a proxy or follows a redirect: only to the operator's address.
            session.trust_env, session.max_redirects = False, 0
            secure = settings.url.startswith("https:")
            session.mount(
                "https://" if secure else "http://", _Adapter(self.trust if secure else None)
            )
            client = DICOMwebClient(
                settings.url,
                session,
                # Above this it would upload in chunks, which cannot be sent a second time.
                chunk_size=2**31,
                permissive_uid=True,
                timeout=(10, settings.timeout_seconds),
            )
            # Its own retries ignore Retry-After, and wait out errors that will not pass.
            client.set_http_retry_params(retry=False)
            yield client

    def token(self) -> str:
        """Its file is read for each request, so that the operator can renew it at any time."""
        if not (path := self.settings.token_file):
            return self._token
        try:
            content = Path(path).read_bytes()
        except OSError:
            content = b""
        # Windows PowerShell writes UTF-16.
        text = content.decode("utf-16" if content[:2] == b"\xff\xfe" else "utf-8-sig", "replace")
        # A file that is being rewritten is empty for a moment, and the last token serves meanwhile.
        if found := re.fullmatch(r'\s*"?(?:Bearer )?([!#-z|~]+)"?\s*', text):
            self._token = found[1]
        if not self._token:
            raise ArchiveError(
                f"The file that {PREFIX}TOKEN_FILE names cannot be read, or holds something other "
                "than one token. Try again, or ask the operator."
            )
        return self._token

    @cached_property
    def trust(self) -> ssl.SSLContext:
        """The operator's authorities alone, or else the public ones and the system's."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # Hospitals often hand out the authority that signs their servers, without the root.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if not (path := self.settings.certificates):
            context.load_verify_locations(DEFAULT_CA_BUNDLE_PATH)
            context.load_default_certs()
            return context
        try:
            content = Path(path).read_bytes()
            # Windows exports the binary form by default.
            is_text = b"-----BEGIN" in content
            context.load_verify_locations(
                cadata=content.decode("ascii", "ignore") if is_text else content
            )
        except (OSError, ValueError):
            raise ArchiveError(
                f"The file that {PREFIX}CA names cannot be read, or holds no certificate in PEM "
                "or DER form. Ask the operator."
            ) from None
        return context


def is_declined(error: requests.HTTPError) -> bool:
    """Whether the archive might answer the same question in another form."""
    return status_of(error) in _DECLINED


def status_of(error: requests.HTTPError) -> int:
    return cast(requests.Response, error.response).status_code


class _Retry(Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        with suppress(InvalidHeader):
            return super().parse_retry_after(retry_after)
        return 0


class _Adapter(HTTPAdapter):
    def __init__(self, trust: ssl.SSLContext | None) -> None:
        self._trust = trust
        # A store is repeated too: an archive knows an object by its UID, which stays the same.
        retry = _Retry(
            total=RETRIES,
            connect=False,
            read=False,
            other=0,
            allowed_methods=None,
            status_forcelist=_BUSY,
            backoff_factor=0.5,
            retry_after_max=LONGEST_WAIT_SECONDS,
            raise_on_status=False,
        )
        super().__init__(max_retries=retry)

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options, ssl_context=self._trust)

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The context verifies. requests would add the public authorities to it here."""


class _Session(requests.Session):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        address, mark, query = str(request.url).partition("?")
        # A star needs no escape, and not every archive undoes one. Only in a form is + a space.
        request.url = address + mark + query.replace("%2A", "*").replace("+", "%20")
        # dicomweb-client names the host without its port, and an IPv6 address as "[".
        request.headers = {name: each for name, each in request.headers.items() if name != "Host"}
        # For a store, it leaves the form of the receipt open.
        request.headers.setdefault("Accept", _RECEIPTS[0])
        return super().prepare_request(request)

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        """Asks for the next form of a file or a receipt, for as long as the archive declines."""
        wanted = str(request.headers["Accept"])
        forms = next((each for each in (_FILES, _RECEIPTS) if wanted in each), (wanted,))
        for form in forms[forms.index(wanted) :]:
            request.headers["Accept"] = form
            response = self._signed_in(request, options)
            if response.status_code not in _DECLINED:
                break
        return response

    def _signed_in(self, request: requests.PreparedRequest, options: Any) -> requests.Response:
        """Once more if the token was renewed while the request waited."""
        settings = self._connection.settings
        if token := self._connection.token():
            request.headers["Authorization"] = f"Bearer {token}"
        elif settings.user:
            HTTPBasicAuth(settings.user.encode(), settings.password.encode())(request)
        response = super().send(request, **options)
        refused = response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        if refused and (renewed := self._connection.token()) != token:
            request.headers["Authorization"] = f"Bearer {renewed}"
            return super().send(request, **options)
        return response


@contextmanager
def _in_words() -> Iterator[None]:
    """The causes are dropped, since they quote the address and with it the query."""
    try:
        yield
    except BreastFusionError:
        raise
    except requests.HTTPError as error:
        status = status_of(error)
        other = f"The archive refused the request with HTTP status {status}. Its log has the cause."
        raise ArchiveError(_REFUSALS.get(status, other)) from None
    except requests.exceptions.SSLError as error:
        faults = (words for sign, words in _CERTIFICATE_FAULTS.items() if sign in str(error))
        other = "No secure connection could be made. Ask the operator if the archive has https."
        raise ArchiveError(next(faults, other)) from None
    except requests.Timeout:
        raise ArchiveError("The archive did not answer in time. Try again later.") from None
    except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError, EOFError):
        raise ArchiveError(_LOST) from None
    except Exception:  # on a reply that is not DICOMweb, the parsers raise every type there is
        raise ArchiveError(NOT_DICOMWEB) from None
