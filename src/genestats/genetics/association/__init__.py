"""Testing blocks of variants against responses, for every scan."""
