-- One row per condition record.
SELECT r.person_id, r.condition_concept_id AS concept_id,
  DATEDIFF(day, @epoch, r.condition_start_date) AS record_day
FROM @cdm.condition_occurrence r
