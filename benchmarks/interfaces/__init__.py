"""Every feature through every interface. Run: python -m benchmarks.interfaces --help"""
