-- One row per record of any domain. Sites do not always file a concept under its own domain.
SELECT person_id, concept_id, record_day FROM conditions
UNION ALL
SELECT person_id, concept_id, record_day FROM drugs
UNION ALL
SELECT person_id, concept_id, record_day FROM procedures
UNION ALL
SELECT person_id, concept_id, record_day FROM measurements
UNION ALL
SELECT person_id, concept_id, record_day FROM observations
UNION ALL
SELECT person_id, concept_id, record_day FROM devices
UNION ALL
SELECT person_id, concept_id, record_day FROM visits
