"""Jobs on a table that is read a tile of rows at a time, and never held whole."""
