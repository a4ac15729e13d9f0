-- One row per unbroken stretch of a person's observation, never before their birth.
-- @gap_days: the most unobserved days that do not break a stretch.
WITH lived_periods AS (
  SELECT s.person_id,
    CASE WHEN s.start_day < p.birth_day THEN p.birth_day ELSE s.start_day END AS start_day,
    s.end_day
  FROM stated_periods s
  JOIN people p ON p.person_id = s.person_id
  WHERE s.start_day IS NOT NULL AND s.end_day >= p.birth_day
),
periods_with_reach AS (
  SELECT person_id, start_day, end_day,
    MAX(end_day) OVER (
      PARTITION BY person_id ORDER BY start_day, end_day
      ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS earlier_end_day
  FROM lived_periods
),
numbered_periods AS (
  SELECT person_id, start_day, end_day,
    SUM(CASE WHEN start_day <= earlier_end_day + 1 + @gap_days THEN 0 ELSE 1 END) OVER (
      PARTITION BY person_id ORDER BY start_day, end_day
    ) AS stretch
  FROM periods_with_reach
)
SELECT person_id, MIN(start_day) AS start_day, MAX(end_day) AS end_day
FROM numbered_periods
GROUP BY person_id, stretch
