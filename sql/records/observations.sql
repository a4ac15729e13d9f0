-- One row per observation record.
SELECT r.person_id, r.observation_concept_id AS concept_id,
  DATEDIFF(day, @epoch, r.observation_date) AS record_day
FROM @cdm.observation r
