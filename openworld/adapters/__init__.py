"""`Recognizer` behind other libraries' interfaces: `openworld.adapters.river` and `openworld.adapters.sklearn`."""
