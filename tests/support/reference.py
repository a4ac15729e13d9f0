"""The extraction rules in plain Python, one person at a time. It shares no code with the product.

A period is a set of days here, so overlaps need no thought. Days are those of `tiny.day`.
"""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date
from statistics import median

from tests.support.tiny import day

BOUNDS = {4171756, 4171754, 4171755, 4172704}
DOMAINS = {
    "condition": "condition_occurrence",
    "drug": "drug_exposure",
    "procedure": "procedure_occurrence",
    "measurement": "measurement",
}


@dataclass
class Person:
    id: int
    sex: int
    birth: int
    death: int | None
    observed: set


def number(when):
    return (when - day(0)).days


def people(cdm, by_visits=False):
    rows = sorted(set(cdm["person"]), key=lambda row: row[0])
    found = (_person(cdm, *row, by_visits or not cdm["observation_period"]) for row in rows)
    return [person for person in found if person]


def _person(cdm, person, sex, year, month, day_of_month, by_visits):
    if year is None:
        return None
    if month not in range(1, 13):
        earliest, birth = date(year, 1, 1), date(year, 7, 1)
    elif day_of_month not in range(1, monthrange(year, month)[1] + 1):
        earliest, birth = date(year, month, 1), date(year, month, 15)
    else:
        earliest = birth = date(year, month, day_of_month)
    earliest, birth = number(earliest), number(birth)
    if by_visits:
        visits = [
            (a, max(a, a if b is None else b))
            for p, _, a, b in cdm["visit_occurrence"]
            if p == person
        ]
        last = max((end for _, end in visits), default=None)
        starts = [start for start, _ in visits if start >= earliest]
        observed = set(range(min(starts), last + 1)) if starts else set()
    else:
        periods = [range(a, b + 1) for p, a, b in cdm["observation_period"] if p == person]
        observed = set().union(*periods)
        last = max(observed, default=None)
    if last is not None and year > day(last).year:
        return None
    if observed and earliest <= min(observed) < birth:
        birth = min(observed)
    deaths = [when for p, when in cdm["death"] if p == person and when >= birth]
    return Person(
        person, sex, birth, min(deaths, default=None), {d for d in observed if d >= birth}
    )


def stretches(person, gap=0):
    found = []
    for when in sorted(person.observed):
        if found and when - found[-1][1] - 1 <= gap:
            found[-1][1] = when
        else:
            found.append([when, when])
    return found


def records(cdm, table, person):
    return [row for row in cdm[table] if row[0] == person.id and row[2] >= person.birth]


def record_days(cdm, person, concept):
    concepts = {concept} | {below for above, below in cdm["concept_ancestor"] if above == concept}
    tables = [*DOMAINS.values(), "visit_occurrence"]
    return sorted({r[2] for t in tables for r in records(cdm, t, person) if r[1] in concepts})


def features(cdm, entries, windows):
    """{(person, index day, domain, concept, unit, window number, statistic): value}"""
    values = {}
    for person in people(cdm):
        for index in {d for p, d in entries if p == person.id and d >= person.birth}:
            values[person.id, index, "demographics", "age"] = (index - person.birth) / 365.25
            if person.sex in (8507, 8532):
                values[person.id, index, "demographics", "sex"] = person.sex
            start, end = max((s for s in stretches(person) if s[0] <= index), default=(0, -1))
            before = sum(when < index for when in range(start, end + 1))
            values[person.id, index, "observation_period", "days_before"] = before
            for key, value in _record_features(cdm, person, index, windows):
                values[person.id, index, *key] = value
    return values


def _record_features(cdm, person, index, windows):
    for domain, table in DOMAINS.items():
        for first, last in windows:
            groups = {}
            for _, concept, when, *lab in records(cdm, table, person):
                operator, value, unit = lab or (None, None, None)
                early = first is not None and when < index + first
                late = last is not None and when > index + last
                if concept and not early and not late:
                    exact = None if operator in BOUNDS else value
                    groups.setdefault((concept, unit or 0), []).append((when, exact))
            for key, rows in groups.items():
                yield (domain, *key, (first, last), "days"), len({when for when, _ in rows})
                if exact := [value for _, value in rows if value is not None]:
                    yield (domain, *key, (first, last), "median"), median(exact)


def survival(cdm, outcome, entries, washout, min_dates, cap, study_end, by_visits):
    """{person: (entry, exit, last, event, competing death, covariate 3)}"""
    everyone, rows = people(cdm, by_visits), {}
    data_end = max((d for person in everyone for d in person.observed), default=0)
    for person in everyone:
        if entries is None:
            usable = [(a + washout, b) for a, b in stretches(person, 30) if b > a + washout]
        else:
            index = min(
                (d for p, d in entries if p == person.id and d >= person.birth), default=None
            )
            usable = [
                (index, b)
                for a, b in stretches(person)
                if index is not None and a + washout <= index <= b
            ]
        if not usable:
            continue
        entry, end = usable[0]
        if outcome == "death":
            end = min(end + 60, data_end)
            dates = [] if person.death is None else [person.death]
        else:
            dates = record_days(cdm, person, outcome)
        limits = [end, person.death, study_end, None if cap is None else entry + cap]
        last = min(limit for limit in limits if limit is not None)
        if last <= entry or any(when <= entry for when in dates):
            continue
        dates = [when for when in dates if when <= last]
        event = len(dates) >= min_dates
        exit_ = dates[min_dates - 1] if event else last
        origin = person.birth if entries is None else entry
        rows[person.id] = (
            *(when - origin for when in (entry, exit_, last)),
            event,
            not event and person.death == exit_,
            any(when <= entry for when in record_days(cdm, person, 3)),
        )
    return rows
