"""Loading, pricing and running a sweep."""
