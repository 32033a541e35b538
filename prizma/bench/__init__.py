"""Speed through each interface that users call, beside the peers."""
