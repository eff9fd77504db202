"""The optional parts of a result, each with the stages that it needs."""
