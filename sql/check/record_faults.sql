-- One row per concept of one table: its records, the days that they cover, and their faults.
-- @records: the template to read.
-- @input.lives: person_id, birth_day, death_day. @input.periods: person_id, start_day, end_day.
WITH concept_counts AS (
  SELECT COALESCE(r.concept_id, 0) AS concept_id,
    COUNT_BIG(*) AS stored_rows,
    MIN(CASE WHEN r.record_day >= p.birth_day THEN r.record_day END) AS first_day,
    MAX(CASE WHEN r.record_day >= p.birth_day THEN r.record_day END) AS last_day,
    COUNT(CASE WHEN p.person_id IS NULL THEN 1 END) AS unknown_person,
    COUNT(CASE WHEN r.record_day IS NULL THEN 1 END) AS no_date,
    COUNT(CASE WHEN r.record_day < p.birth_day THEN 1 END) AS before_birth,
    COUNT(CASE WHEN r.record_day > p.death_day THEN 1 END) AS after_death,
    COUNT(CASE WHEN r.record_day >= p.birth_day AND o.person_id IS NULL THEN 1 END) AS outside_period
  FROM @records r
  LEFT JOIN @input.lives p ON p.person_id = r.person_id
  LEFT JOIN @input.periods o
    ON o.person_id = r.person_id AND r.record_day BETWEEN o.start_day AND o.end_day
  GROUP BY COALESCE(r.concept_id, 0)
)
SELECT n.*,
  CASE WHEN n.concept_id IN (SELECT c.concept_id FROM @cdm.concept c) THEN 1 ELSE 0 END AS is_known
FROM concept_counts n
