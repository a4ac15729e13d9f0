-- One row per concept that maps to one of the given concepts.
-- @input.concepts: concept_id.
SELECT DISTINCT r.concept_id_1 AS concept_id
FROM @cdm.concept_relationship r
JOIN @input.concepts given ON given.concept_id = r.concept_id_2
WHERE r.relationship_id = 'Maps to' AND COALESCE(r.invalid_reason, '') IN ('', 'NA')
