"""The path that every call takes, with its rate limits, budget, retries and storage."""
