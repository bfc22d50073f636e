"""Clients for the providers' batch APIs, behind one interface."""
