"""Design and spec in, replicates and result out."""
