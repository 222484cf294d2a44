"""A simulator per case, which moves the traps, names and layouts from seed to seed."""
