"""Runs discovery over the stored stream: loads its inputs, commits its state and raises its alerts."""
