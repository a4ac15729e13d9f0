-- One row: counts of the death table's rows, and of the faults in them.
SELECT COUNT_BIG(*) AS stored_rows,
  COUNT(CASE WHEN p.person_id IS NULL THEN 1 END) AS unknown_person,
  COUNT(CASE WHEN d.death_date IS NULL THEN 1 END) AS no_date,
  COUNT(CASE WHEN DATEDIFF(day, @epoch, d.death_date) < p.birth_day THEN 1 END) AS before_birth,
  COUNT(CASE WHEN DATEDIFF(day, @epoch, d.death_date) >= p.birth_day THEN 1 END) AS usable_rows
FROM @cdm.death d
LEFT JOIN people p ON p.person_id = d.person_id
