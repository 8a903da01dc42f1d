"""Backbones, the networks that wrap them, masks, and saved models."""
