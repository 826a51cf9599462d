"""φ: a compact abating probability model for each class. `kernel.py` has the equations."""
