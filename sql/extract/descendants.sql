-- One row per concept that the vocabulary knows to be one of the given concepts, or below one.
-- @input.concepts: concept_id.
SELECT a.descendant_concept_id AS concept_id
FROM @cdm.concept_ancestor a
JOIN @input.concepts given ON given.concept_id = a.ancestor_concept_id
WHERE a.descendant_concept_id <> 0
UNION
SELECT c.concept_id
FROM @cdm.concept c
JOIN @input.concepts given ON given.concept_id = c.concept_id
