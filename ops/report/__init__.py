"""A study for people to read and pass around, made from its log and blobs alone."""
