"""Kubernetes objects from files, read as kubectl reads them and checked as the API server checks them."""
