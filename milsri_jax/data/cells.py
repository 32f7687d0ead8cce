"""The text of single cells: numbers, names and formulas."""

import re
import unicodedata

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|[+-]?(nan|inf)", re.IGNORECASE)
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def plain(name: str) -> str:
    """One form for names that look the same, whichever spaces and accents were typed."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def escape(text: str) -> str:
    """Keeps a spreadsheet from running `text` as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
