"""The one closed loop, its scenarios, its metrics and sweeps of it."""
