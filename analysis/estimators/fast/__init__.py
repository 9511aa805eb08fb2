"""Machinery that makes the estimators quick. Tests compare it with their plain routes."""
