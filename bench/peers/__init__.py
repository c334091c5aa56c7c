"""The peers of scripts/bench."""
