"""Proves dj-sql's models on a device. `scripts/gpu-check` runs it, or bundles it for elsewhere."""
