"""Turns tables into the rows of a report, by choosing the votes for each statistic."""
