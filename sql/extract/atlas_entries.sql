-- One row per entry into an ATLAS cohort. The definition's own steps come before this, as CTEs.
SELECT subject_id AS person_id,
  DATEDIFF(day, @epoch, cohort_start_date) AS start_day,
  DATEDIFF(day, @epoch, cohort_end_date) AS end_day
FROM atlas_result
