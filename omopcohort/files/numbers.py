"""Ids, numbers and yes-or-no answers as people and programs spell them."""

import re
from decimal import Decimal
from typing import Literal

Mark = Literal["decimal point", "decimal comma"]

# Floating point, and so a spreadsheet, keeps this many digits of an id.
EXACT_DIGITS = 15

_FLAGS = {
    **dict.fromkeys(["1", "1.0", "1.00", "1,0", "1,00", "y", "yes", "t", "true"], 1),
    **dict.fromkeys(["0", "0.0", "0.00", "0,0", "0,00", "n", "no", "f", "false"], 0),
}
_GROUPED_DIGITS = re.compile(r"[+-]?[1-9]\d{0,2}([, '\u00a0\u202f]\d{3})+")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}([{group} '\u00a0\u202f]\d{{3}})+|(?=[{point}]\d))"
        rf"([{point}]\d*)?(e[+-]?\d+)?"
    )
    for mark, point, group in [("decimal point", ".", ","), ("decimal comma", ",", ".")]
}


def read_id(text: str) -> int:
    """A signed 64-bit integer, refused if it may have lost digits in floating point."""
    if _GROUPED_DIGITS.fullmatch(text):
        text = re.sub(r"[^\d+-]", "", text)
    if re.fullmatch(r"[+-]?\d{1,30}", text):
        if not -(2**63) <= int(text) < 2**63:
            raise ValueError("is too large for a 64-bit id")
        return int(text)
    if not re.fullmatch(r"[+-]?\d+([.,](0{1,2}|0{4,})|([.,]\d+)?[eE][+-]?\d{1,2})", text):
        raise ValueError("is not a whole number")
    value = Decimal(text.replace(",", "."))
    # R writes 100000 as 1e+05 and loses nothing. A spreadsheet writes 1.23E+08 for what it rounds.
    if "E" in text or abs(value) >= 10**EXACT_DIGITS:
        raise ValueError(
            "may have been rounded by a spreadsheet or by floating point; "
            "export it again with every digit, as text"
        )
    if value != int(value):
        raise ValueError("is not a whole number")
    return int(value)


def mark_shown_by(text: str) -> Mark | None:
    """Whether a number such as 1,5 or 1,234.5 proves which decimal mark its column uses."""
    point, comma = (bool(pattern.fullmatch(_plain(text))) for pattern in _NUMBER.values())
    return None if point == comma else "decimal point" if point else "decimal comma"


def read_number(text: str, mark: Mark | None = None) -> float:
    """`mark` is what the rest of the number's column has shown."""
    text = _plain(text)
    if re.fullmatch(r"[+-]?inf(inity)?", text):
        return float(text)
    if not any(pattern.fullmatch(text) for pattern in _NUMBER.values()):
        raise ValueError("is not a number")
    if mark is None and "," in text:
        raise ValueError("has a comma that could mark decimals or thousands; write 1234 or 1.234")
    if not _NUMBER[mark or "decimal point"].fullmatch(text):
        raise ValueError(f"has a {mark_shown_by(text)}, but other numbers have a {mark}")
    if mark == "decimal comma":
        text = text.replace(".", "").replace(",", ".")
    return float(re.sub(r"[^\d.e+-]", "", text))


def read_flag(text: str) -> int:
    if text.lower() not in _FLAGS:
        raise ValueError("is not yes or no (1, 0, yes, no, y, n, true or false)")
    return _FLAGS[text.lower()]


def _plain(text: str) -> str:
    return text.lower().replace("\N{MINUS SIGN}", "-")
