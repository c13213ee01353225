"""A release-evidence server whose workflow is connected by nothing but an explicit handle."""
