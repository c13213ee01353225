"""Broken variants, a module for each page of the specification."""
