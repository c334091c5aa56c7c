"""The half of scripts/survey that chooses what to measure and presents the results."""
