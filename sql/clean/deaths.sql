-- One row per person who died: the earliest death that is not before their birth.
SELECT p.person_id, MIN(DATEDIFF(day, @epoch, d.death_date)) AS death_day
FROM @cdm.death d
JOIN people p ON p.person_id = d.person_id
WHERE DATEDIFF(day, @epoch, d.death_date) >= p.birth_day
GROUP BY p.person_id
