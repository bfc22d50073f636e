"""Normal forms for the names and keys that people type."""

import unicodedata


def normalize_name(name: str) -> str:
    """One form for names that look the same: accents are composed, and spaces are ordinary."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ").strip()


def normalize_key(word: str) -> str:
    """One form for `p_first`, `P First` and `pFirst`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", word).casefold()))
