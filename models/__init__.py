"""Text in, prediction out. Nothing here knows of Kafka, Redis or the command line."""
