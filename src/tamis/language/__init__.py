"""Language models of every kind behind one interface, and their folders."""
