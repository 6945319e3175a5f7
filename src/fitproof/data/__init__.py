"""Readers, roles, validation and encoding. Input is converted once, here."""
