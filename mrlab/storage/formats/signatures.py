"""Detect binary formats by their magic bytes. Read as text, they would give garbage and no error."""

import re

from mrlab.errors import InputError

EXTRACT_HINT = "Extract the archive, and pass its files."
RENAME_HINT = "It is decompressed, once, if its name ends in {}. Rename it, or decompress it yourself."
SAVE_AS_HINT = "Open it in its own program, and save it as plain text or CSV."
EXCLUDE_HINT = "Exclude it with a glob such as directory/*.txt."

# The signature, description and hint of each format.
SIGNATURES = [
    (rb"\x1f\x8b\x08", "compressed with gzip", RENAME_HINT.format(".gz")),
    (rb"BZh\d1AY&SY", "compressed with bzip2", RENAME_HINT.format(".bz2")),
    (rb"\xfd7zXZ\0", "compressed with xz", RENAME_HINT.format(".xz")),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", RENAME_HINT.format(".zst")),
    (rb"7z\xbc\xaf|Rar!\x1a", "packed with 7-Zip or RAR", EXTRACT_HINT),
    (rb"(?s).{257}ustar(\x0000|  \0)", "a tar archive", EXTRACT_HINT),
    (
        rb"PK\x03\x04",
        "a zip archive, as .xlsx and .docx files also are",
        f"{EXTRACT_HINT} Or: {SAVE_AS_HINT}",
    ),
    (rb"%PDF-\d", "a PDF", SAVE_AS_HINT),
    (rb"\xd0\xcf\x11\xe0|\{\\rtf1", "a word processor's or a spreadsheet's document", SAVE_AS_HINT),
    (rb"PAR1\x15", "Parquet", "Read it with mrlab.read_parquet(path)."),
    (rb"\x89PNG|\xff\xd8\xff[\xe0-\xef]", "an image", EXCLUDE_HINT),
    (
        rb"version https://git-lfs\.",
        "a pointer to a file in Git LFS",
        "Fetch that with git lfs pull.",
    ),
]


def reject_binary_formats(path: str, first_bytes: bytes) -> None:
    """Raise InputError if `first_bytes`, the start of the file `path`, matches a known signature."""
    for signature, description, hint in SIGNATURES:
        if re.match(signature, first_bytes):
            raise InputError(f"{path} is not plain text: it is {description}.", hint=hint)
