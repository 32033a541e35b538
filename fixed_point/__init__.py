"""Fixed-point formats, arithmetic, look-up tables and the random generator."""
