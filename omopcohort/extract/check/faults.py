"""Every fault that is looked for, and what the product does about it."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    severity: Severity
    """An error makes results wrong or impossible. A warning is dealt with as `action` says."""
    fault: str
    table: str
    count: int
    description: str
    action: str


ERRORS = {
    "unreadable": ("", "Any analysis that needs this stops."),
    "conflicting_rows": (
        "people have rows that disagree",
        "Every analysis stops. Give each person one sex, date of birth, race and ethnicity.",
    ),
    "nobody": ("people are in the table, and none can be used", "There is nothing to analyse."),
}
WARNINGS = {
    "missing_table": ("table is missing", "It is read as empty."),
    "no_person_id": ("rows have no person_id", "They are dropped."),
    "repeated_person": ("rows repeat another", "Each person counts once."),
    "no_birth_year": ("people have no year of birth", "They are excluded."),
    "born_after_observation": (
        "people were born after their last observed day",
        "They are excluded.",
    ),
    "partial_birth_date": (
        "people lack a month or day of birth",
        "1 July, or the 15th, stands in.",
    ),
    "unknown_sex": ("people are neither 8507 nor 8532", "They are kept, with sex unknown."),
    "no_periods": (
        "table is missing or empty",
        "First and last visits stand in. ATLAS cohorts stop.",
    ),
    "never_observed": ("people were never observed", "They have features, but no survival row."),
    "invalid_period": ("periods lack a date, or end before they start", "They are ignored."),
    "overlapping_period": ("periods overlap or touch an earlier one", "They are merged."),
    "period_before_birth": ("periods start before birth", "They are cut to start at birth."),
    "open_period": ("periods end in the future", "They are cut to end with the data."),
    "unknown_person": ("rows belong to nobody in the person table", "They are dropped."),
    "no_date": ("rows have no date", "They are dropped."),
    "before_birth": ("rows are dated before birth", "They are dropped."),
    "repeated_death": ("rows are a person's second death, or later", "The earliest is used."),
    "death_after_period": (
        "people die after their last period ends",
        "As an outcome, death counts for 60 days after it. Otherwise they are censored at its end.",
    ),
    "period_after_death": ("people are observed after their death", "Follow-up ends at death."),
    "after_death": ("records are dated after death", "They count as features, but not as events."),
    "outside_period": (
        "records lie outside every period",
        "They count as features and as prevalent disease, but not as events.",
    ),
    "unmapped": (
        "records have concept 0",
        "They are not features. Their ICD codes are still read.",
    ),
    "not_in_vocabulary": (
        "records have a concept that the vocabulary lacks",
        "They are kept, with no name.",
    ),
    "mixed_units": (
        "measurements have values in more than one unit",
        "Each unit is its own feature, and a last value needs a unit_concept_id.",
    ),
    "no_vocabulary": (
        "table is missing or empty",
        "Concepts have no names, and cannot be searched.",
    ),
    "no_hierarchy": (
        "table is missing or empty",
        "A concept set matches only its own ids. ATLAS cohorts that use descendants stop.",
    ),
}


def finding(fault: str, table: str, count: int = 1, description: str = "") -> Finding:
    usual, action = (ERRORS | WARNINGS)[fault]
    severity: Severity = "error" if fault in ERRORS else "warning"
    return Finding(severity, fault, table, int(count), description or usual, action)
