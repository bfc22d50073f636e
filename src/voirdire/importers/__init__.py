"""Loading tables from users' files, and importing other tools' formats."""
