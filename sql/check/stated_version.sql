-- One row: the versions that the site states.
SELECT MAX(s.cdm_version) AS cdm_version, MAX(s.vocabulary_version) AS vocabulary_version
FROM @cdm.cdm_source s
