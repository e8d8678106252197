"""Figures, the HTML report and the visual server."""
