"""Building blocks that know nothing of the learning rule."""
