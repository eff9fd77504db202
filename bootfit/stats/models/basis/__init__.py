"""How a design is stored. A large factor costs its non-zeros, and no fitting loop knows of it."""
