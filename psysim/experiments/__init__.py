"""Built-in experiments: `generate`, `analyse` and their settings."""
