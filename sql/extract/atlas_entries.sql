-- One row per entry into an ATLAS cohort. Its definition's own statements come before this, as CTEs.
SELECT person_id,
  DATEDIFF(day, @epoch, start_date) AS start_day,
  DATEDIFF(day, @epoch, end_date) AS end_day
FROM atlas_final_cohort
