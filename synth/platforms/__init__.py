"""Amaranth platforms for the boards that `amaranth-boards` lacks, with only the pins that Prizma uses."""
