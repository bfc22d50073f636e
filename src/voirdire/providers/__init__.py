"""Adapters for the providers' APIs, behind one interface."""
