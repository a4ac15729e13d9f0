"""OHDSI SqlRender. It pastes and re-reads text, so none of a user's text may come here."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from duckcdm import sqlrender

Parameter = int | str | Sequence[int]


def render(template: str, parameters: Mapping[str, Parameter]) -> str:
    return str(sqlrender.render(template, **parameters))


@lru_cache(maxsize=256)
def translate(sql: str, dialect: str) -> str:
    return str(sqlrender.translate(sql, dialect))


def dialects() -> list[str]:
    return sorted(sqlrender.dialects())
