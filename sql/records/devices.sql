-- One row per device record.
SELECT r.person_id, r.device_concept_id AS concept_id,
  DATEDIFF(day, @epoch, r.device_exposure_start_date) AS record_day
FROM @cdm.device_exposure r
