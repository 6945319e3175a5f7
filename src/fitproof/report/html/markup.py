"""HTML elements in which all other text stays text."""

import gzip
import re
from base64 import b64encode
from html import escape
from typing import Any

from fitproof.results.phrases import printable

# Code, an option or a negative number.
_UNBROKEN = re.compile(r"(`[^`]+`|(?<![\w-])-[-\w.]{0,24}\w)")


class Markup(str):
    """Finished HTML. Any other string is escaped on its way into a tag."""


def tag(name: str, /, *content: str | None, **attributes: Any) -> Markup:
    """An element. Write `class_` for class and `data_x` for data-x; None leaves a part out."""
    opening = name + "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escaped(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    if name == "input":  # it has no end tag
        return Markup(f"<{opening}>")
    return Markup(f"<{opening}>{''.join(escaped(part) for part in content if part)}</{name}>")


def escaped(text: str) -> str:
    return text if isinstance(text, Markup) else escape(printable(text))


def packed(text: bytes) -> str:
    """Text as the page's script unpacks it: gzip, in base 64."""
    return b64encode(gzip.compress(text, 6, mtime=0)).decode()


def prose(name: str, text: str, *more: str, **attributes: Any) -> Markup:
    """An element of running text, in which backticks mark code."""
    parts = _UNBROKEN.split(text)
    parts[1::2] = [
        tag("code", part[1:-1]) if part[0] == "`" else tag("span", part, class_="unbroken")
        for part in parts[1::2]
    ]
    return tag(name, *parts, *more, **attributes)
