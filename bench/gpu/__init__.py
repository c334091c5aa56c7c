"""What scripts/gpu-check packs and runs."""
