"""Facts from the specification."""
