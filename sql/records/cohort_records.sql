-- One row per entry into a cohort, so that a cohort can stand where records do.
-- @input.entries: person_id, start_day.
SELECT e.person_id, e.start_day AS record_day
FROM @input.entries e
