-- One row per record of a concept set. A record that matches in two ways has two.
-- @input.concepts: concept_id, each once.
-- @by_source: match source concepts too. @by_code: match @input.codes too.
SELECT r.person_id, r.concept_id, r.record_day
FROM all_records r
JOIN @input.concepts c ON c.concept_id = r.concept_id
{@by_source} ? {
UNION ALL
SELECT r.person_id, r.source_concept_id, r.record_day
FROM source_records r
JOIN @input.concepts c ON c.concept_id = r.source_concept_id
}
{@by_code} ? {
UNION ALL
SELECT r.person_id, r.concept_id, r.record_day
FROM coded_records r
}
