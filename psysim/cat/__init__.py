"""Adaptive testing: selection, exposure control, stopping, and the loop that joins them."""
