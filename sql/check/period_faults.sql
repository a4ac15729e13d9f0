-- One row: counts of the observation_period table's rows, and of the faults in them.
WITH judged_periods AS (
  SELECT p.person_id, p.birth_day,
    DATEDIFF(day, @epoch, o.observation_period_start_date) AS start_day,
    DATEDIFF(day, @epoch, o.observation_period_end_date) AS end_day
  FROM @cdm.observation_period o
  LEFT JOIN people p ON p.person_id = o.person_id
)
SELECT COUNT_BIG(*) AS stored_rows,
  COUNT(CASE WHEN person_id IS NULL THEN 1 END) AS unknown_person,
  COUNT(CASE WHEN start_day <= end_day THEN NULL ELSE 1 END) AS invalid_period,
  COUNT(CASE WHEN start_day <= end_day AND start_day < birth_day THEN 1 END) AS period_before_birth,
  COUNT(CASE WHEN start_day <= end_day AND end_day >= birth_day THEN 1 END) AS usable_rows
FROM judged_periods
