"""Ways to look at a module: its interface as JSON, what a pass changes, and the explore page."""
