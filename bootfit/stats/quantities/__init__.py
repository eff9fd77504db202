"""What a job estimates: expressions in its statistics."""
