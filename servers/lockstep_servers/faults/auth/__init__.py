"""Faults in authorization."""
