"""Several cases of one image. They are blind together, and a lesion cannot have two truths."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence

# The case :n, and the others of its image.
SAME_IMAGE = "SELECT b.number FROM cases a JOIN cases b USING (image_key) WHERE a.number = :n"


def image_key(file_digest: bytes, frame: int | None) -> str:
    return f"{file_digest.hex()}-{frame}"


def outline_key(mask_digests: Sequence[bytes], boxes: object) -> str | None:
    """None where no outline was supplied."""
    if not mask_digests and (not boxes or boxes == "all"):
        return None
    corners = json.dumps(boxes, default=int).encode()
    return hashlib.sha256(b"".join(mask_digests) + corners).hexdigest()


def link_copies(connection: sqlite3.Connection, number: int) -> None:
    """After a case was added, labelled or analysed."""
    case = {"n": number}
    # Another file with the same pixels is the same image.
    for [own, other] in connection.execute(
        "SELECT a.image_key, b.image_key FROM cases a JOIN cases b USING (pixel_digest)"
        " WHERE a.number = :n AND a.image_key != b.image_key LIMIT 1",
        case,
    ).fetchall():
        connection.execute("UPDATE cases SET image_key = ? WHERE image_key = ?", (other, own))
    connection.execute(
        f"UPDATE cases SET blind = TRUE WHERE number IN ({SAME_IMAGE})"
        f" AND EXISTS ({SAME_IMAGE} AND b.blind)",
        case,
    )
    # Two supplied outlines are two lesions, which may differ.
    for [other, own, theirs] in connection.execute(
        "SELECT b.number, a.truth, b.truth FROM cases a JOIN cases b USING (image_key)"
        " WHERE a.number = :n AND a.truth != b.truth"
        " AND coalesce(a.outline_key = b.outline_key, TRUE)",
        case,
    ).fetchall():
        disputes = [(theirs, number), (own, other)]
        connection.executemany("UPDATE cases SET other_truth = ? WHERE number = ?", disputes)
