"""The comment that ends a published file, by which voirdire knows that it may replace the file."""

import hashlib

_COMMENTS = {"svg": "<!-- {} -->\n", "md": "\n<!-- {} -->\n", "tex": "% {}\n"}
SUFFIXES = frozenset(_COMMENTS)


def with_checksum(text: str, suffix: str) -> bytes:
    return text.encode() + _comment(text.encode(), suffix)


def is_unedited(content: bytes, suffix: str) -> bool:
    """Whether `with_checksum` gave this content. Git may have changed its line endings."""
    content = content.replace(b"\r\n", b"\n")
    body = content[: -len(_comment(b"", suffix))]
    return content == body + _comment(body, suffix)


def _comment(body: bytes, suffix: str) -> bytes:
    digest = hashlib.sha256(body).hexdigest()[:12]
    return _COMMENTS[suffix].format(f"Written by voirdire, checksum {digest}").encode()
