"""The cases behind the findings: finding them, drawing a sample, and gathering their texts."""
