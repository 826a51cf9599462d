"""The way in: checking what callers bring, giving verdicts and storing both."""
