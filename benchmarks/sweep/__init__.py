"""Every pair of settings that the product accepts, on simulated data where both matter."""
