"""What an engine is asked: gates, blocks of them, regions of the inputs, and the Oracle."""
