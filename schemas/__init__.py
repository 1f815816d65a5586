"""The messages, their JSON Schemas, and readers that turn outside formats into them."""
