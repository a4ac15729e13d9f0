-- One row per record and anchor: a row of the table being built, with its person and index day.
-- Records of anyone else, and records dated before birth, are dropped here.
-- @records: the template to read. @input.anchors: row_id, person_id, birth_day, index_day.
SELECT a.row_id, r.*, r.record_day - a.index_day AS days_from_index
FROM @records r
JOIN @input.anchors a ON a.person_id = r.person_id
WHERE r.record_day >= a.birth_day
