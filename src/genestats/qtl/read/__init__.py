"""Reading a cross from a control file, from tables or from arrays."""
