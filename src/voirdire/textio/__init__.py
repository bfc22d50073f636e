"""Decoding users' text files, and normalizing the names in them."""
