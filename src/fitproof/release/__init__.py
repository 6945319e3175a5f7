"""`init`, `check`, `accept` and `history`: may this model be released?"""
