from wasmtime.component import Variant

from ._content import (
    MAX_SMALL_FILE_BYTES,
    most_bytes_saved,
    pour,
    read_checkpoint,
    read_key,
    read_text,
)
from ._core import interface
from ._errors import InputError, VerificationError
from ._folder import Folder
from ._types import Content, Export, FolderPath, VerifiedLog


def verify_export(
    log: FolderPath | Export,
    *,
    key: Content | None = None,
    since: Content | None = None,
    unsigned: bool = False,
) -> VerifiedLog:
    """Checks that the deeds are exactly those of the checkpoint, or raises `VerificationError`.

    key: the line that `attestor key` prints.
    since: an earlier checkpoint's text, from which the log must only have grown.
    unsigned: makes the other checks alone, without a `key`.
    """
    export = open_export(log)
    note, trusted = read_checkpoint(export.checkpoint), read_key(key)
    earlier = None if since is None else read_text(since, "the earlier checkpoint")
    with interface("proofs") as proofs:
        verifier = proofs.call("[constructor]export-verifier", note, trusted, earlier)
        pour(export.deeds, lambda it: proofs.call("[method]export-verifier.feed", verifier, it))
        return _verified(proofs.call("[method]export-verifier.finish", verifier), unsigned)


def verify_proof(
    proof: Content, deed: Content, *, key: Content | None = None, unsigned: bool = False
) -> VerifiedLog:
    """Checks a C2SP tlog-proof of one line of `deeds.jsonl`, or raises `VerificationError`."""
    trusted, text = read_key(key), read_text(proof, "the proof")
    leaf = read_text(deed, "the deed").removesuffix("\n")
    with interface("proofs") as proofs:
        return _verified(proofs.call("verify-proof", text, leaf, trusted), unsigned)


def open_export(log: FolderPath | Export) -> Export:
    if isinstance(log, Export):
        return log
    folder = Folder(log, "the export must be an Export")
    checkpoint = folder.head("checkpoint", most_bytes_saved(MAX_SMALL_FILE_BYTES) + 1)
    return Export(checkpoint=checkpoint, deeds=folder.stream("deeds.jsonl"))


def _verified(result: Variant, unsigned: bool) -> VerifiedLog:
    found = vars(result.payload)
    if result.tag == "ok":
        if not found["signature-checked"] and unsigned is not True:
            message = "who signed it was not checked; give `key`, or `unsigned` to do without"
            raise VerificationError("signer_not_checked", message)
        return VerifiedLog(
            origin=found["origin"], deeds=found["size"], signer_checked=found["signature-checked"]
        )
    if found["code"] in ("bad_key", "bad_since", "newer_format"):
        raise InputError(found["message"])
    raise VerificationError(found["code"], found["message"])
