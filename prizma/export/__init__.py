"""Files for someone who puts the core into a design of their own."""
