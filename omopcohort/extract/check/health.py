"""The result of a check."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import pandas as pd

from omopcohort.extract.check.faults import Finding
from omopcohort.results import Result


@dataclass(frozen=True)
class TableFacts:
    table: str
    rows: int
    first_date: str | None = None
    last_date: str | None = None
    mapped_share: float | None = None
    """Of records with a concept other than 0."""


@dataclass(frozen=True, repr=False, eq=False)
class Health(Result):
    """One row per fault found: severity, fault, table, count, description, action."""

    cdm_version: str
    vocabulary_version: str | None
    people: int
    usable_people: int
    tables: tuple[TableFacts, ...]
    findings: tuple[Finding, ...]

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(found for found in self.findings if found.severity == "error")

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.findings, columns=[column.name for column in fields(Finding)])

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, "ok": not self.errors, **asdict(self)}

    def headline(self) -> str:
        warnings = len(self.findings) - len(self.errors)
        return (
            f"CDM {self.cdm_version}: {self.usable_people:,} of {self.people:,} people can be "
            f"used. Errors: {len(self.errors)}. Warnings: {warnings}."
        )

    def summary(self, most_rows: int | None = None) -> str:
        lines = [
            self.headline(),
            f"Vocabulary: {self.vocabulary_version or 'version not stated'}",
            "",
        ]
        lines.append(f"{'Table':22}{'Rows':>14}  {'From':12}{'To':12}Mapped")
        for facts in self.tables:
            mapped = "" if facts.mapped_share is None else f"{facts.mapped_share:6.1%}"
            dates = f"{facts.first_date or '':12}{facts.last_date or '':12}"
            lines.append(f"{facts.table:22}{facts.rows:14,}  {dates}{mapped}".rstrip())
        lines += [""] * bool(self.findings)
        for found in self.findings:
            is_counted = found.fault != "unreadable" and not found.description.startswith("table")
            what = f"{found.description} ({found.count:,})" if is_counted else found.description
            lines.append(f"{found.severity.capitalize()}, {found.table}: {what.rstrip('.')}.")
            lines.append(f"  {found.action}")
        return "\n".join(lines)
