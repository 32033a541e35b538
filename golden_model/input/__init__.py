"""From the words of a frame to the row that the experts see."""
