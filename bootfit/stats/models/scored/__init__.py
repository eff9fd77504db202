"""Models that give only their likelihood and its scores under weights. All else here serves them alike."""
