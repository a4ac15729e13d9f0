-- One row per measurement. exact_value is null for a bound, such as >6, and for NaN or infinity.
-- @by_source: add the source concept.
SELECT r.person_id, r.measurement_concept_id AS concept_id,
  DATEDIFF(day, @epoch, r.measurement_date) AS record_day,
  COALESCE(r.unit_concept_id, 0) AS unit_concept_id,
  {@by_source} ? {r.measurement_source_concept_id AS source_concept_id,}
  CASE
    -- The operators <, <=, >= and >.
    WHEN r.operator_concept_id IN (4171756, 4171754, 4171755, 4172704) THEN NULL
    WHEN ABS(r.value_as_number) < 1e300 THEN r.value_as_number
  END AS exact_value
FROM @cdm.measurement r
