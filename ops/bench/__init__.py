"""Benchmarks. They need Linux, to pin processes to cores and to read their memory."""
