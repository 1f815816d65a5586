"""Tags each English word as literal or metaphorical."""
