"""One run, from reading the data to writing the report, and the cache of its stages."""
