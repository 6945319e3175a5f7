"""Sections that pages share. Each is a function from a result to a `Section`.

Where the result lacks what a section shows, the section comes back empty and is left out.
"""
