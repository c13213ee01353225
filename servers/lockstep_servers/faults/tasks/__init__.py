"""Faults in the Tasks extension."""
