"""Bytes into text, for every file that users write."""

from psysim.errors import InputError


def decode(raw: bytes, name: str) -> str:
    """Return the text of a file in UTF-8, UTF-16 or GB18030, without its byte-order mark."""
    from charset_normalizer import from_bytes

    # The threshold is lifted because tables of numbers look like noise to the library.
    match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "gb18030"], threshold=10).best()
    if match is None:
        raise InputError(f"{name}: not text in UTF-8, UTF-16 or GB18030. Save it as UTF-8.")
    return str(match)
