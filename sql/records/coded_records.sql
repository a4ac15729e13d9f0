-- One row per record with one of the given source codes.
-- @input.codes: is_condition, source_concept_id, source_value, and the code_id that they stand for.
SELECT r.person_id, c.code_id AS concept_id, r.record_day
FROM spelt_records r
JOIN @input.codes c
  ON c.source_concept_id = r.source_concept_id
  AND c.source_value = r.source_value
  AND c.is_condition = r.is_condition
