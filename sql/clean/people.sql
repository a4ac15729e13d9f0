-- One row per person id, with their day of birth, or else the reason that they cannot be used.
WITH observed_ranges AS (
  SELECT person_id, MIN(start_day) AS first_day, MAX(end_day) AS last_day
  FROM stated_periods
  GROUP BY person_id
)
SELECT d.person_id, d.gender_concept_id, d.race_concept_id, d.ethnicity_concept_id,
  CASE
    WHEN o.first_day BETWEEN d.earliest_birth_day AND d.likely_birth_day THEN o.first_day
    ELSE d.likely_birth_day
  END AS birth_day,
  CASE
    WHEN d.versions > 1 THEN 'conflicting_rows'
    WHEN d.birth_year_start IS NULL THEN 'no_birth_year'
    WHEN d.birth_year_start > o.last_day THEN 'born_after_observation'
  END AS exclusion
FROM demographics d
LEFT JOIN observed_ranges o ON o.person_id = d.person_id
