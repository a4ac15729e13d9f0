-- One row: the day of the latest record, for a CDM whose periods do not say when its data ends.
-- @input.horizon: last_day, after which a date is a mistake.
SELECT MAX(r.record_day) AS last_day
FROM all_records r
JOIN @input.horizon h ON r.record_day <= h.last_day
