"""Users' files of rows and labels. Each format has a reader that gives blocks, and `Recordings` gathers them."""
