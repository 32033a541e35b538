"""What makes the core fit a design: frames, registers, buses and the serial link."""
