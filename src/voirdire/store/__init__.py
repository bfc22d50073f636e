"""A sweep's output folder: the call log, the budget ledger, the lock and the derived tables."""
