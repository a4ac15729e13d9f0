-- One row per source record, with its source value if that is short enough to be a code.
-- Longer ones are free text, and stay in the database.
SELECT is_condition, person_id, source_concept_id, record_day,
  CASE WHEN LEN(source_value) <= 16 THEN source_value ELSE '' END AS source_value
FROM source_records
