"""Photos of parts and surfaces, compared patch by patch with good ones."""
