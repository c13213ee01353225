"""Measures each command beside its peers, in one run. See docs/speed.md."""
