"""Checkpoints as SavedModel and TFLite files."""
