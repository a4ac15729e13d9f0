-- One row per concept whose name has all the words, whose code starts with the text, or with its id.
-- @input.words: word, in lower case.
-- @input.sought: concept_id; code, in upper case and without dots; and the longest_word.
SELECT c.concept_id, c.concept_name, c.domain_id, c.vocabulary_id, c.concept_code,
  c.standard_concept
FROM @cdm.concept c
CROSS JOIN @input.sought s
WHERE c.concept_id = s.concept_id
  OR CHARINDEX(s.code, UPPER(REPLACE(c.concept_code, '.', ''))) = 1
  OR (
    CHARINDEX(s.longest_word, LOWER(c.concept_name)) > 0
    AND NOT EXISTS (SELECT 1 FROM @input.words w WHERE CHARINDEX(w.word, LOWER(c.concept_name)) = 0)
  )
