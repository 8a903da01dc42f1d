"""Baselines: what one would write with timm, torchvision and Pillow. Nothing here imports tams."""
