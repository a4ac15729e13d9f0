-- One row per entry into one cohort of a site's cohort table.
-- @cohort_id: its cohort_definition_id.
SELECT c.subject_id AS person_id,
  DATEDIFF(day, @epoch, c.cohort_start_date) AS start_day,
  DATEDIFF(day, @epoch, c.cohort_end_date) AS end_day
FROM @cdm.cohort c
WHERE c.cohort_definition_id = @cohort_id
