"""Work out the changes to an object. Nothing here reads text, files or the network."""
