-- One row per concept in each of an ATLAS cohort's concept sets.
SELECT c.codeset_id, c.concept_id
FROM @input.codesets c
