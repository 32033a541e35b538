"""Each expert's model of its own rows: how well it explains a row, and how it learns one."""
