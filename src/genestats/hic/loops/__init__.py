"""Calling loops, and comparing them between conditions."""
