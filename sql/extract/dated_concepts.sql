-- One row per record of an anchor's, with its concept and its day, counted from the index day.
SELECT row_id, concept_id, days_from_index
FROM anchored_records
