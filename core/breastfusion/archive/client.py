"""Searching the archive, fetching its images and storing results, over DICOMweb."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from itertools import islice
from typing import Any, NamedTuple, cast

import requests
from dicomweb_client import DICOMwebClient
from pydicom import Dataset, FileDataset, uid

from breastfusion.archive.connection import NOT_DICOMWEB, Connection, is_declined, status_of
from breastfusion.archive.contents import (
    INSTANCE_FIELDS,
    SERIES_FIELDS,
    Skipped,
    is_own,
    needs_header,
    why_skipped,
)
from breastfusion.archive.settings import ArchiveSettings
from breastfusion.archive.studies import (
    STUDY_FIELDS,
    Image,
    Match,
    Query,
    Study,
    has_name,
    satisfies,
    unescaped,
    value,
)
from breastfusion.errors import ArchiveError
from breastfusion.imaging.dicom.decoding import PIXEL_KEYWORDS, STILL_SYNTAXES, UNDEFINED_LENGTH

PAGE = 25
MAX_IMAGES = 300
_MOST_SIFTED = 1000
# Of a study's series, or a series' objects.
_MOST_LISTED = 10_000
# Azure's service refuses a higher limit, where the standard would give fewer matches.
_MOST_AT_ONCE = 200


class Page(NamedTuple):
    studies: list[Study]
    more: bool


class Archive:
    """Every failure is an ArchiveError that names no patient, address or secret."""

    def __init__(self, settings: ArchiveSettings) -> None:
        self._client = Connection(settings).client

    def search(self, query: Query, *, page: int = 0) -> Page:
        filters, end = query.filters(), (page + 1) * PAGE
        with self._client() as client:
            found = list(islice(_matches(client, filters, most=end + 1), end + 1))
            if not found and unescaped(filters) != filters:
                found = _sifted(client, filters)
            return Page(
                [Study.from_match(each) for each in found[end - PAGE : end]], len(found) > end
            )

    def images(
        self,
        study: Study,
        *,
        refused_too: bool = False,
        tell: Callable[[Counter[Skipped]], None] = lambda _: None,
    ) -> list[Image]:
        """Those that a model may score. `tell` gets a count of all else that the study holds."""
        usual: list[tuple[str, str, str]] = []
        refused: list[tuple[str, str, str]] = []
        skipped = Counter[Skipped]()
        with self._client() as client:
            for series in _series(client, study.uid):
                size, why = value(series, "NumberOfSeriesRelatedInstances"), why_skipped(series, {})
                if why and not why.can_be_shown and size.isdecimal():
                    skipped[why] += int(size)
                    continue
                for match in _instances(client, study.uid, series):
                    uids = (
                        study.uid,
                        value(series, "SeriesInstanceUID"),
                        value(match, "SOPInstanceUID"),
                    )
                    if not (why := why_skipped(series, match)):
                        usual.append(uids)
                    elif refused_too and why.can_be_shown:
                        refused.append(uids)
                    else:
                        skipped[why] += 1
                if len(usual) + len(refused) > MAX_IMAGES:
                    raise ArchiveError(
                        f"The study has more than {MAX_IMAGES} images, which is the limit. "
                        "Export those that you need from the archive's own viewer."
                    )
        tell(skipped)
        # The refused last, so that no image changes its name with them.
        return [
            Image(f"Study {study.reference}, image {number}", uids)
            for number, uids in enumerate(usual + refused, start=1)
        ]

    def fetch(self, image: Image) -> bytes:
        """The whole file, in the compression that the archive holds it in if that can be read."""
        with self._client() as client:
            dataset = client.retrieve_instance(*image.uids)
            syntax = dataset.file_meta.get("TransferSyntaxUID")
            if syntax and syntax not in (*STILL_SYNTAXES, *uid.MPEGTransferSyntaxes):
                plain = (("application/dicom", uid.ExplicitVRLittleEndian),)
                # If the archive cannot unpack it either, reading the file names the cause.
                with suppress(requests.HTTPError):
                    dataset = client.retrieve_instance(*image.uids, media_types=plain)
            if not _is_whole(dataset):
                raise ArchiveError("The image arrived without all its pixels. Try again.")
            if image.uids[2] != dataset.SOPInstanceUID:
                raise ArchiveError("The archive sent a different image from the one requested.")
            return _as_received(cast(FileDataset, dataset))

    def reports(self, study: str) -> list[Dataset]:
        """This product's Structured Reports in the study with that UID, if the archive holds it."""
        with self._client() as client:
            try:
                own = [each for each in _series(client, study) if is_own(each)]
            except requests.HTTPError as error:
                if status_of(error) != HTTPStatus.NOT_FOUND:
                    raise
                return []
            return [
                client.retrieve_instance(
                    study, value(series, "SeriesInstanceUID"), value(match, "SOPInstanceUID")
                )
                for series in own
                if value(series, "Modality") == "SR"
                for match in _instances(client, study, series)
            ]

    def send(self, results: Sequence[Dataset]) -> None:
        """Only into a study that the archive holds, so that it gains no patient by accident."""
        with self._client() as client:
            is_held = _holds_study(client, results[0].StudyInstanceUID, results[0].PatientID or "")
        if not is_held:
            raise ArchiveError(
                "The archive does not hold this image's study under the same patient ID, so "
                "nothing was sent. Open the image from the archive, or download the DICOM files."
            )
        for done, dataset in enumerate(results):
            try:
                with self._client() as client:
                    _store(client, dataset)
            except ArchiveError as error:
                raise ArchiveError(
                    f"{done} of {len(results)} objects were stored. {error} "
                    "Sending again makes no duplicates."
                ) from None


def _holds_study(client: DICOMwebClient, study: str, patient: str) -> bool:
    search, filters = (
        partial(client.search_for_studies, fields=["PatientID"]),
        {"StudyInstanceUID": study},
    )
    try:
        held = search(search_filters=filters)
    except requests.HTTPError as error:
        if status_of(error) != HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise
        # Some archives answer no search that lacks it.
        held = search(search_filters=filters | {"PatientID": patient})
    return (study, patient) in [(value(m, "StudyInstanceUID"), value(m, "PatientID")) for m in held]


def _store(client: DICOMwebClient, dataset: Dataset) -> None:
    """One to a request, since dicomweb-client takes "stored in part" for success."""
    try:
        stored = client.store_instances([dataset]).get("ReferencedSOPSequence", [])
        if any(each.ReferencedSOPInstanceUID == dataset.SOPInstanceUID for each in stored):
            return
    except requests.HTTPError as error:
        # The answer to a class that it does not take, and in some archives to a second copy.
        if status_of(error) != HTTPStatus.CONFLICT:
            raise
    # dicomweb-client also drops a receipt whose media type names a character set.
    held = client.search_for_instances(dataset.StudyInstanceUID, dataset.SeriesInstanceUID)
    if all(value(match, "SOPInstanceUID") != dataset.SOPInstanceUID for match in held):
        raise ArchiveError(
            "The archive did not confirm that it stored the next object. Ask the operator whether "
            f"it accepts {dataset.SOPClassUID.name}."
        )


def _matches(client: DICOMwebClient, filters: dict[str, str], *, most: int) -> Iterator[Match]:
    """Each study once. A name is asked for in every way, since archives match names differently."""
    if not (name := filters.get("PatientName")):
        yield from _studies(client, filters, most=most)
        return
    # dcm4chee ignores case only in a name in capitals. Azure and Google know no wildcards, but
    # their fuzzy matching takes the start of each word. Elsewhere that goes by sound, so is sifted.
    words = name.replace("*", " ").strip()
    ways = [
        _studies(client, filters | {"PatientName": each}, most=most)
        for each in dict.fromkeys((name, name.upper()))
    ]
    fuzzy = _studies(client, filters | {"PatientName": words}, fuzzy=True)
    ways.append(each for each in islice(fuzzy, max(most, _MOST_SIFTED)) if has_name(each, words))
    seen, declined = set(), []
    for way in ways:
        try:
            for match in way:
                if (study := value(match, "StudyInstanceUID")) not in seen:
                    seen.add(study)
                    yield match
        except requests.HTTPError as error:
            declined.append(error)
            # What an archive does not know may also crash it, once another way has worked.
            crashed = seen and status_of(error) == HTTPStatus.INTERNAL_SERVER_ERROR
            if not (is_declined(error) or crashed) or len(declined) == len(ways):
                raise


def _studies(
    client: DICOMwebClient,
    filters: dict[str, str],
    *,
    most: int = _MOST_AT_ONCE,
    fuzzy: bool = False,
) -> Iterator[Match]:
    search = partial(
        client.search_for_studies, fuzzy or None, search_filters=filters, fields=STUDY_FIELDS
    )
    return _paged(search, "StudyInstanceUID", at_once=min(most, _MOST_AT_ONCE))


def _sifted(client: DICOMwebClient, filters: dict[str, str]) -> list[Match]:
    """Debian 12's Orthanc takes %3F for three letters, and so never finds Müller or "A 12"."""
    try:
        if client.search_for_studies(limit=1, search_filters={"PatientName": "?*"}):
            return []
        found = list(islice(_studies(client, unescaped(filters)), _MOST_SIFTED + 1))
    except requests.HTTPError as error:
        if not is_declined(error):
            raise
        return []
    if len(found) > _MOST_SIFTED:
        raise ArchiveError(
            "This archive cannot search for spaces, accents or other scripts among so many "
            "studies. Give the dates too."
        )
    return [match for match in found if satisfies(match, filters)]


def _series(client: DICOMwebClient, study: str) -> list[Match]:
    search = partial(client.search_for_series, study, fields=SERIES_FIELDS)
    return _listed(search, "SeriesInstanceUID", order="SeriesNumber")


def _instances(client: DICOMwebClient, study: str, series: Match) -> list[Match]:
    uids = study, value(series, "SeriesInstanceUID")
    search = partial(client.search_for_instances, *uids, fields=INSTANCE_FIELDS)
    found = _listed(search, "SOPInstanceUID", order="InstanceNumber")
    headers = {}
    if any(needs_header(series, match) for match in found):
        # Without them, the search's answer has to do.
        with suppress(requests.HTTPError):
            headers = {
                value(h, "SOPInstanceUID"): h for h in client.retrieve_series_metadata(*uids)
            }
    return [{**match, **headers.get(value(match, "SOPInstanceUID"), {})} for match in found]


def _listed(search: Callable[..., list], keyword: str, *, order: str) -> list[Match]:
    found = islice(_paged(search, keyword), _MOST_LISTED)
    return sorted(found, key=lambda match: value(match, order).strip().zfill(12))


def _paged(
    search: Callable[..., list], keyword: str, *, at_once: int = _MOST_AT_ONCE
) -> Iterator[Match]:
    """An archive may give fewer than were asked for, or ignore the offset and repeat itself."""
    seen: set[str] = set()
    offset = 0
    while True:
        matches = search(limit=at_once, offset=offset)
        new = {key: match for match in matches if (key := value(match, keyword)) not in seen}
        if "" in new:
            raise ArchiveError(NOT_DICOMWEB)
        if not new:
            return
        yield from new.values()
        seen |= new.keys()
        offset += len(matches)


def _is_whole(dataset: Dataset) -> bool:
    """A reply with no stated length can end early without an error."""
    raw: list[Any] = [dataset.get_item(name) for name in PIXEL_KEYWORDS.values() if name in dataset]
    return any(each.length in (len(each.value), UNDEFINED_LENGTH) for each in raw)


def _as_received(dataset: FileDataset) -> bytes:
    """pydicom reads files that it cannot write, such as one that mislabels its encoding."""
    if dataset.file_meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        return cast(io.BytesIO, dataset.buffer).getvalue()
    # Of a deflated file it keeps only the inflated part.
    buffer = io.BytesIO()
    dataset.save_as(buffer)
    return buffer.getvalue()
