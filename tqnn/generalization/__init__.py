"""The models that studies train, and what is measured on them."""
