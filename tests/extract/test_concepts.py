import pytest

import omopcohort as oc
from tests.support.tiny import adults, write_cdm

ODD = """o'brien; -- "@cdm #t {a} 5% \\"""
CONCEPTS = [
    (3, "Arthritis", "SNOMED", "3723001", "Condition", "S"),
    (4, "Osteoarthritis of knee", "SNOMED", "239873007", "Condition", "S"),
    (5, "Osteoarthritis of hip", "SNOMED", "239872002", "Condition", "S"),
    (6, "Knee arthrosis", "ICD10CM", "M17.9", "Condition"),
    (7, "Pain in knee", "CPT4", "M179", "Procedure"),
    (8, ODD, ODD, ODD, "Condition", "S"),
]


def condition(person, concept, source_concept=None, source_value=None):
    return person, concept, 1, None, None, None, source_concept, source_value


TABLES = {
    "person": adults(*range(1, 12)),
    "concept": CONCEPTS,
    "concept_ancestor": [(3, 4), (3, 5)],
    "concept_relationship": [(6, 4, "Maps to")],
    "condition_occurrence": [
        *(condition(1, 3), condition(2, 4), condition(3, 5), condition(4, 0, 6)),
        *(condition(5, 0, 0, " m1711 "), condition(6, 0, 7, "M179"), condition(7, 8)),
        *(condition(8, 0, 0, "E8889"), condition(9, 0, 0, "E88.89"), condition(10, 0, 99, "7159")),
    ],
    "procedure_occurrence": [(11, 0, 1, None, None, 0, "71590")],
}


@pytest.fixture(scope="module", params=["duckdb", "postgresql"])
def cdm(request, tmp_path_factory):
    if request.param == "duckdb":
        return oc.connect(write_cdm(tmp_path_factory.mktemp("concepts") / "cdm", TABLES))
    owner = request.getfixturevalue("postgres").url("owner")
    return oc.connect(write_cdm(owner, TABLES, "concepts"), "concepts")


def people(cdm, *ids, **settings):
    return oc.build_cohort(cdm, oc.ConceptSet(*ids, **settings)).to_frame()["person_id"].tolist()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"concept_ids": [3]}, [1, 2, 3]),
        ({"concept_ids": [3], "excluded_ids": [4]}, [1, 3]),
        ({"concept_ids": [6]}, [4]),
        ({"codes": {"snomed": "3723001"}}, [1, 2, 3]),
        ({"codes": {"ICD10CM": ["M17"]}}, [4, 5]),
        ({"codes": {"ICD10CM": ["m179"]}, "descendants": False}, [4]),
        ({"codes": {"ICD10CM": ["E88"], "ICD9CM": ["715"]}}, [9, 10]),
        ({"codes": {"ICD10CM": ["E88"]}, "trust_source_values": True}, [8, 9]),
        ({"codes": {ODD: ODD}}, [7]),
        ({"atlas": [{"concept": {"CONCEPT_ID": 4}, "includeMapped": True}]}, [2, 4]),
    ],
)
def test_what_a_set_matches(cdm, settings, expected):
    assert people(cdm, **settings) == expected


def test_a_code_that_only_doubtful_records_have(cdm):
    with pytest.raises(oc.DataError, match=r"1 record spelt like ICD9CM E888.*trust_source_values"):
        people(cdm, codes={"ICD9CM": "E888"})


def test_published_exports(cdm, public_data):
    folder = public_data / "atlas" / "concept_sets"
    assert people(cdm, atlas=folder / "codelistgenerator" / "arthritis_with_excluded.json") == [
        1,
        3,
    ]
    with pytest.raises(oc.DataError, match="concept 1593467"):
        oc.build_cohort(cdm, folder / "circe" / "dupilumabExpression.json")


def test_what_the_site_does_not_know_is_named(cdm, caplog):
    assert people(cdm, [5, 404], codes={"ICD10CM": "Z99"}) == [3]
    assert "concept 404, ICD10CM Z99" in caplog.text
    with pytest.raises(oc.DataError, match="ICD10CM Z99"):
        people(cdm, codes={"ICD10CM": "Z99"})


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("ARTHRITIS", {}, [(3, 3), (4, 1), (5, 1)]),
        ("knee osteo", {}, [(4, 1)]),
        ("M17.9", {"domain": "condition"}, [(6, 1)]),
        ("2398", {"limit": 1}, [(4, 1)]),
        (ODD, {}, [(8, 1)]),
        ("%%", {}, []),
    ],
)
def test_search(cdm, text, settings, expected):
    found = oc.find_concepts(cdm, text, **settings).to_frame()
    assert list(zip(found["concept_id"], found["patients"], strict=True)) == expected
