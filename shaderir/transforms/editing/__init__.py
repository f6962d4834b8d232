"""Changes to the IR that several passes make."""
