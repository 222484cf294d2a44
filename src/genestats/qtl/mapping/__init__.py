"""Genome scans, their thresholds and peaks, and the effects at a QTL."""
