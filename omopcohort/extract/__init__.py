"""Cohorts, feature tables and survival tables, built on the cleaned relations."""
