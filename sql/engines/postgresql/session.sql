-- Settings for one query's transaction.
SET TRANSACTION READ ONLY;
SET LOCAL client_encoding = 'UTF8';
-- Every digit of a double, so that engines agree.
SET LOCAL extra_float_digits = 3;
-- Compiling these queries takes longer than it saves.
SET LOCAL jit = off
