-- One row per person id and period of their observation, with their demographics and death.
-- Someone who was never observed has one row, with no period.
SELECT p.person_id, p.gender_concept_id, p.race_concept_id, p.ethnicity_concept_id, p.birth_day,
  p.exclusion, d.death_day, o.start_day, o.end_day
FROM people p
LEFT JOIN deaths d ON d.person_id = p.person_id
LEFT JOIN observation_periods o ON o.person_id = p.person_id
