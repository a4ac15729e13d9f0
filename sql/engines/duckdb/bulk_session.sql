-- Written rows should go to disk, not wait in memory.
SET memory_limit = '1500MB';
SET enable_progress_bar = false
