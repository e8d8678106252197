"""Bridges from gridsim to outside simulators and learners, found by entry point."""
