"""Renders report.html, a self-contained page that depends on nothing but the report."""
