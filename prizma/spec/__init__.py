"""What the golden model, the RTL and the host all share: the config, the rule, the state and the wire formats."""
