-- One row per procedure record.
SELECT r.person_id, r.procedure_concept_id AS concept_id,
  DATEDIFF(day, @epoch, r.procedure_date) AS record_day
FROM @cdm.procedure_occurrence r
