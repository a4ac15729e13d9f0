"""Covariate coding and coefficient tables, which every model shares."""
