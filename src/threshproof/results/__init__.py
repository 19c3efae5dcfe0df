"""The result of each question: its fields, its scope, its sentences and its JSON."""
