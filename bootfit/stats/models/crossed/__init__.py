"""Several large absorbed factors, whose effects are found by iteration and never as dummies."""
