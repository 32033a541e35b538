"""The Amaranth core. Files that share a name with one in `golden_model` compute the same equations."""
