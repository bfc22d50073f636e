"""The five tables: their schemas, the file readers, and the checks on every row."""
