-- One row per entry that meets an inclusion rule: none, for an ATLAS cohort that has no rules.
SELECT 0 AS inclusion_rule_id, person_id, event_id
FROM atlas_qualified_events
WHERE 1 = 0
