"""Commands that show a scenario or its results."""
