"""L and I: which question to ask, what a person's answer changes, and how to take it back."""
