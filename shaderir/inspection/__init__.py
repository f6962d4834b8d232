"""Ways to look at a module: its interface as JSON, and the explore page."""
