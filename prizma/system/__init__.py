"""Files, outside programs and caches."""
