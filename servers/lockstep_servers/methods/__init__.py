"""The handlers and their own gates, a module for each page of the specification."""
