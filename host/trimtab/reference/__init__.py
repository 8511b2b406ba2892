"""The float64 twin of the C core. It imports nothing from the core."""
