"""The half of scripts/bench that chooses what to measure and presents the results."""
