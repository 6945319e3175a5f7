"""One document model, shown in the terminal, in HTML and in Markdown."""
