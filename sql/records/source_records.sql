-- One row per record, as the source system coded it, from the tables that hold diagnosis codes.
-- @by_source: add drugs and devices.
SELECT 1 AS is_condition, r.person_id,
  COALESCE(r.condition_source_concept_id, 0) AS source_concept_id,
  r.condition_source_value AS source_value,
  DATEDIFF(day, @epoch, r.condition_start_date) AS record_day
FROM @cdm.condition_occurrence r
UNION ALL
SELECT 0 AS is_condition, r.person_id,
  COALESCE(r.observation_source_concept_id, 0) AS source_concept_id,
  r.observation_source_value AS source_value,
  DATEDIFF(day, @epoch, r.observation_date) AS record_day
FROM @cdm.observation r
UNION ALL
SELECT 0 AS is_condition, r.person_id,
  COALESCE(r.procedure_source_concept_id, 0) AS source_concept_id,
  r.procedure_source_value AS source_value,
  DATEDIFF(day, @epoch, r.procedure_date) AS record_day
FROM @cdm.procedure_occurrence r
UNION ALL
SELECT 0 AS is_condition, r.person_id,
  COALESCE(r.measurement_source_concept_id, 0) AS source_concept_id,
  r.measurement_source_value AS source_value,
  DATEDIFF(day, @epoch, r.measurement_date) AS record_day
FROM @cdm.measurement r
{@by_source} ? {
UNION ALL
SELECT 0 AS is_condition, r.person_id,
  COALESCE(r.drug_source_concept_id, 0) AS source_concept_id,
  r.drug_source_value AS source_value,
  DATEDIFF(day, @epoch, r.drug_exposure_start_date) AS record_day
FROM @cdm.drug_exposure r
UNION ALL
SELECT 0 AS is_condition, r.person_id,
  COALESCE(r.device_source_concept_id, 0) AS source_concept_id,
  r.device_source_value AS source_value,
  DATEDIFF(day, @epoch, r.device_exposure_start_date) AS record_day
FROM @cdm.device_exposure r
}
