"""Runs a graph again and again while its cache of past keys and values grows."""
