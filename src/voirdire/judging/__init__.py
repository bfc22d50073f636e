"""Pairwise judging: choosing the pairs, building the prompts and parsing the verdicts."""
