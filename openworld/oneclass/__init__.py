"""One-class methods: they learn from "normal" alone."""
