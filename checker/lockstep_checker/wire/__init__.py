"""Bytes to and from a target. Nothing here decides what is allowed."""
