"""From data and models to a controller: fitting, tuning and training."""
