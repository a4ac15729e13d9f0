"""Phecodes, from map files that the user supplies."""
