"""What `prizma run` does with recordings: learn and score them, and write the predictions and the page."""
