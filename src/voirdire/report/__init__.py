"""The report's schema, and its JSON, HTML and table files."""
