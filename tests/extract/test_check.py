import json
from datetime import date

import pytest

import omopcohort as oc
from tests.support.tiny import FEMALE, MALE, adults, write_cdm

DIRTY = {
    "person": [
        *adults(1, 1, 2, 3),
        *[(4, 0, 1970), (5, MALE, None, 1, 1), (6, MALE, 2020, 1, 1), (None, MALE, 1970)],
    ],
    "observation_period": [
        *[(1, 0, 50), (1, 40, 60), (1, 61, 100), (1, 9, 8), (2, -20_000, 100)],
        *[(3, 0, date(2999, 1, 1)), (6, 0, 10), (99, 0, 10)],
    ],
    "death": [(1, 120), (1, 130), (2, 90), (99, 5), (3, -20_000)],
    "condition_occurrence": [
        *[(1, 5, 10), (1, 0, 10), (1, 404, 110), (2, 5, 95), (3, 5, -20_000)],
        *[(99, 5, 10), (1, 5, None), (1, 5, 20)],
    ],
    "measurement": [(1, 5, 1, None, 1, 1), (1, 5, 1, None, 1, 2), (1, 6, 1, None, 1, 1)],
    "concept": [(5, "Five"), (6, "Six")],
    **{
        table: []
        for table in ("visit_occurrence", "drug_exposure", "procedure_occurrence", "observation")
    },
}


def counts(health):
    return {(found.table, found.fault): found.count for found in health.findings}


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_each_planted_fault_is_counted(engine, request, tmp_path):
    if engine == "duckdb":
        cdm = oc.connect(write_cdm(tmp_path / "cdm", DIRTY))
    else:
        owner = request.getfixturevalue("postgres").url("owner")
        cdm = oc.connect(write_cdm(owner, DIRTY, "faulty"), "faulty")
    health = oc.check(cdm)
    once = {
        "person": "no_person_id repeated_person no_birth_year born_after_observation "
        "partial_birth_date unknown_sex",
        "observation_period": "never_observed invalid_period open_period unknown_person",
        "death": "unknown_person before_birth repeated_death death_after_period period_after_death",
        "condition_occurrence": "unknown_person no_date before_birth after_death outside_period "
        "unmapped not_in_vocabulary",
        "measurement": "mixed_units",
        "device_exposure": "missing_table",
        "concept_ancestor": "no_hierarchy",
    }
    assert counts(health) == {
        (t, fault): 1 for t, faults in once.items() for fault in faults.split()
    } | {
        ("observation_period", "overlapping_period"): 2,
        ("observation_period", "period_before_birth"): 2,
    }
    assert (health.people, health.usable_people, health.errors) == (6, 4, ())
    conditions = next(facts for facts in health.tables if facts.table == "condition_occurrence")
    assert [*vars(conditions).values()][1:] == [8, "2010-01-11", "2010-04-21", 7 / 8]


def test_the_clean_synthetic_cdm_has_no_fault(synthetic):
    health = oc.check(oc.connect(synthetic[0]))
    assert (health.cdm_version, health.usable_people, health.findings) == ("5.4", 20_000, ())


def test_exit_4_is_only_for_what_stops_an_analysis(cli, tmp_path):
    assert cli("check", "--cdm", write_cdm(tmp_path / "dirty", DIRTY)).exit_code == 0
    people = [(1, MALE, 1970), (1, FEMALE, 1970), *adults(2)]
    source = write_cdm(tmp_path / "broken", {"person": people, "measurement": DIRTY["measurement"]})
    (source / "drug_exposure.csv").write_text("person_id,drug_concept_id\n")
    result = cli("check", "--cdm", source, "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["ok"]) == (4, False)
    faults = [(each["severity"], each["fault"]) for each in found["findings"]]
    assert faults[:2] == [("error", "conflicting_rows"), ("error", "unreadable")]
    assert ("warning", "mixed_units") in faults
    assert (
        "lacks the required column drug_exposure_start_date" in cli("check", "--cdm", source).stdout
    )
