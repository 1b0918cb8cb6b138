"""Tables, their transforms, and their conversion to observations that can be fitted."""
