"""What `tenon.model` and `tenon.runtime` are made of, on top of the extension."""
