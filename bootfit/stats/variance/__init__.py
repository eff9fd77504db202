"""What the fit alone, with no replicates, says of an estimate's variance and skew."""
