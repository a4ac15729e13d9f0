-- One row per record with one of the given source codes, under the code_id that it stands for.
-- @input.known_codes: source_concept_id, code_id.
-- @input.codes: is_condition, source_concept_id, source_value, code_id, for unknown source concepts.
SELECT r.person_id, c.code_id AS concept_id, r.record_day
FROM source_records r
JOIN @input.known_codes c ON c.source_concept_id = r.source_concept_id
UNION ALL
SELECT r.person_id, c.code_id, r.record_day
FROM source_records r
JOIN @input.codes c
  ON c.source_value = r.source_value
  AND c.source_concept_id = r.source_concept_id
  AND c.is_condition = r.is_condition
