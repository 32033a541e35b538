"""A file for each FPGA family, with its tools, passes and PLL. Each lists its parts in `TARGETS`."""
