"""Fitting one table, or many that derive from it."""
