"""The e4m3 and e5m2 codecs."""
