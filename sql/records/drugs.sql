-- One row per drug record.
SELECT r.person_id, r.drug_concept_id AS concept_id,
  DATEDIFF(day, @epoch, r.drug_exposure_start_date) AS record_day
FROM @cdm.drug_exposure r
