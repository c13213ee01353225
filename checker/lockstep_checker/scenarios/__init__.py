"""Traffic that several rules share. A scenario gathers, and only rules judge."""
