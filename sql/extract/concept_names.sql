-- One row per given concept that the vocabulary names.
-- @input.concepts: concept_id.
SELECT c.concept_id, MIN(c.concept_name) AS concept_name
FROM @cdm.concept c
JOIN @input.concepts given ON given.concept_id = c.concept_id
WHERE c.concept_name IS NOT NULL
GROUP BY c.concept_id
