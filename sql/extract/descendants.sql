-- One row per given concept and valid concept below it, and one for itself if it is known.
-- @input.concepts: concept_id. is_standard is that of the given concept, where it is known.
SELECT a.ancestor_concept_id AS given_id, a.descendant_concept_id AS concept_id, 1 AS is_standard
FROM @cdm.concept_ancestor a
JOIN @input.concepts given ON given.concept_id = a.ancestor_concept_id
LEFT JOIN @cdm.concept c ON c.concept_id = a.descendant_concept_id
WHERE a.descendant_concept_id <> 0 AND COALESCE(c.invalid_reason, '') IN ('', 'NA', 'V')
UNION
SELECT c.concept_id, c.concept_id, CASE WHEN c.standard_concept IN ('S', 'C') THEN 1 ELSE 0 END
FROM @cdm.concept c
JOIN @input.concepts given ON given.concept_id = c.concept_id
