"""Runs scenarios, and keeps and summarises their results."""
