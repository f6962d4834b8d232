"""Runs plans on a device, for eager calls and for graphs alike."""
