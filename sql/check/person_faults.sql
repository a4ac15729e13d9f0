-- One row: counts of the person table's rows, and of the faults in them.
WITH person_rows AS (
  SELECT COUNT_BIG(*) AS stored_rows, COUNT(p.person_id) AS rows_with_id FROM @cdm.person p
),
person_counts AS (
  SELECT COUNT_BIG(*) AS people,
    CAST(COALESCE(SUM(versions), 0) AS BIGINT) AS distinct_rows,
    COUNT(CASE WHEN likely_birth_day > earliest_birth_day THEN 1 END) AS partial_birth_date,
    COUNT(CASE WHEN gender_concept_id NOT IN (8507, 8532) THEN 1 END) AS unknown_sex
  FROM demographics
)
SELECT c.people, c.partial_birth_date, c.unknown_sex,
  r.stored_rows - r.rows_with_id AS no_person_id,
  r.rows_with_id - c.distinct_rows AS repeated_person
FROM person_rows r
CROSS JOIN person_counts c
