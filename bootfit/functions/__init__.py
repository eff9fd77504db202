"""A function of one's own, called in other processes so that it can harm nothing but its own calls."""
