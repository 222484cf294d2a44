"""Methods that rank genes for a new screen."""
