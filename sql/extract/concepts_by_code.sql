-- One row per concept with one of the given codes.
-- @input.vocabulary_codes: vocabulary and code, in upper case and without dots, and their place.
SELECT given.place, c.concept_id
FROM @cdm.concept c
JOIN @input.vocabulary_codes given
  ON given.code = UPPER(REPLACE(c.concept_code, '.', ''))
  AND given.vocabulary = UPPER(c.vocabulary_id)
