"""The memories that hold the learned state, and the host's way into them."""
