-- One row per given concept with records: how many people have it, or a concept below it.
-- @input.families: given_id, and each concept_id that counts for it.
WITH people_with_concept AS (
  SELECT DISTINCT person_id, concept_id
  FROM concept_records r
  WHERE r.person_id IN (SELECT p.person_id FROM @cdm.person p)
)
SELECT f.given_id, COUNT(DISTINCT r.person_id) AS patients
FROM people_with_concept r
JOIN @input.families f ON f.concept_id = r.concept_id
GROUP BY f.given_id
