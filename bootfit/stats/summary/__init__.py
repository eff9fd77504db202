"""From finished draws to a result's rows, notes and plot data."""
