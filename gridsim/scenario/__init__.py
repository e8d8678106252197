"""Scenario files and the data that they name: schema, loading and readers."""
