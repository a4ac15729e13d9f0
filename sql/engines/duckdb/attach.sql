-- Opens the site's file. ATTACH cannot bind its path, so the caller escapes it.
ATTACH '{path}' AS omopcohort_source (TYPE duckdb, READ_ONLY)
