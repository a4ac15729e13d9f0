-- One row: the day of the latest record, for a CDM with no periods and no visits.
SELECT MAX(record_day) AS last_day
FROM all_records
